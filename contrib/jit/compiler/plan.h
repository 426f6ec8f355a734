/*
 * A plan says how to generate one body. The tiers share a generator, and differ in their plans: the baseline's is
 * blank, and the optimizer's passes each fill in a part.
 */
#ifndef JIT_PLAN_H
#define JIT_PLAN_H

#include "compiler/assembler.h"

/* What is certain about a value. */
struct fact {
    enum {
        FACT_UNKNOWN,
        FACT_INTEGER,
        FACT_OBJECT,
        FACT_CONSTANT /* an integer or nil */
    } kind;
    value constant;
};

typedef uint64_t slot_set;

static inline slot_set slot_bit(uint8_t slot)
{
    return slot == NO_SLOT ? 0 : (slot_set)1 << slot;
}

/* The plan for one instruction. */
struct step {
    struct fact operands[MAX_FIELDS];
    struct fact result;
    uint32_t call;      /* see struct position */
    bool is_exact_test; /* a class test that need not look at base classes */
    bool is_cold;       /* only a failed guard leads here */
    bool is_skipped;    /* never reached, of no effect, or done by the step before */
    bool is_fused;      /* a comparison that also does the branch after it */
    slot_set live_after;
};

struct plan {
    const struct body *body;
    struct step *steps;
    struct operand homes[MAX_SLOTS]; /* where each slot lives, for the whole body */
    enum machine_register saved[REGISTER_COUNT];
    unsigned saved_count; /* of the caller's registers that serve as homes */
    bool counts;          /* calls and loop turns count towards the next tier */
    struct ringside_pgo_entry *schema;
    size_t schema_count;
    struct inlined_call *calls;
    uint32_t call_count;
};

/* The optimizer's passes, in order. The first makes the body, as `output`, and the steps. */
void plan_inlining(struct plan *plan, struct body *output, const struct compiler_input *input,
                   const struct compiler_host *host);
void plan_facts(struct plan *plan, const struct compiler_host *host);
void plan_liveness(struct plan *plan);
void plan_registers(struct plan *plan);

/* The instructions that may run after this one, given the facts. Returns how many. */
unsigned plan_successors(const struct plan *plan, uint32_t index, uint32_t successors[2]);

struct compiler_output plan_generate(const struct plan *plan);

static inline bool fact_is_integer(struct fact fact)
{
    return fact.kind == FACT_INTEGER || (fact.kind == FACT_CONSTANT && is_integer(fact.constant));
}

/* Below the frame pointer lie a word for each slot, and then the saved registers. */
static inline struct operand frame_word(unsigned index)
{
    return in_memory(RBP, -8 * ((int32_t)index + 1));
}

#endif

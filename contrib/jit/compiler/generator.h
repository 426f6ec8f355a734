/* What the files that turn a plan into machine code share. rax, rcx and rdx are scratch within one instruction. */
#ifndef JIT_GENERATOR_H
#define JIT_GENERATOR_H

#include "compiler/plan.h"

/* The call that reports a failed check. They all stand after the body, out of the way. */
struct fault_path {
    uint32_t label;
    enum fault fault;
    struct position position;
    uint32_t detail;
};

struct generator {
    struct assembler *assembler; /* label n is instruction n */
    const struct plan *plan;
    const struct instruction *instruction; /* the current one */
    const struct step *step;
    struct fault_path *faults;
    size_t fault_count;
    uint32_t probe; /* the schema's next entry */
};

/* Where an operand of the current instruction is: its home, or an immediate. */
struct operand generator_operand(const struct generator *generator, unsigned index);

/* The same, but loaded into `scratch` unless it is in a register already. */
enum machine_register generator_load(struct generator *generator, unsigned index, enum machine_register scratch);

void generator_set_result(struct generator *generator, struct operand from);
void generator_set_result_from_flags(struct generator *generator, enum condition condition);
void generator_fault_if(struct generator *generator, enum condition condition, enum fault fault, uint32_t detail);

/* Moves the operands into the argument registers. */
void generator_pass_arguments(struct generator *generator);

/* generate_operators.c */
void generate_binary(struct generator *generator);

/* generate_probes.c. Where the schema has no such entry, the first two do nothing and the third only jumps. */
void generate_block_probe(struct generator *generator, uint32_t site);
void generate_class_probe(struct generator *generator, uint32_t site);
void generate_counted_jump(struct generator *generator, enum condition condition, uint32_t site, uint32_t target);

/* generate_objects.c */
void generate_get_field(struct generator *generator);
void generate_set_field(struct generator *generator);
void generate_new(struct generator *generator);
void generate_is(struct generator *generator);
void generate_send(struct generator *generator);

#endif

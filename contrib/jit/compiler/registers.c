/*
 * The optimizer's last pass gives registers to the busiest slots. A slot keeps its home for the whole body, so `self`
 * is always where the collector can see it, and a dynamic function is never freed while it runs.
 */
#include "compiler/plan.h"

#include "support.h"

#include <stdlib.h>

/* The other registers carry arguments, or are the generator's scratch. */
static const enum machine_register lost_in_calls[] = {R10, R11};
static const enum machine_register kept_in_calls[] = {RBX, R12, R13, R14, R15};

/* Saving and restoring a register costs as much as this many uses of the frame. */
#define SAVING_COST 2

static slot_set slots_that_outlive_calls(const struct plan *plan)
{
    slot_set slots = plan->body->has_self ? slot_bit(SELF_SLOT) : 0;
    for (uint32_t index = 0; index < plan->body->count; index++) {
        const struct instruction *instruction = &plan->body->instructions[index];
        const struct step *step = &plan->steps[index];
        enum opcode opcode = instruction->opcode;
        bool calls = opcode == OP_CALL || opcode == OP_SEND || opcode == OP_BUILTIN || opcode == OP_NEW ||
                     (opcode == OP_IS && !step->is_exact_test);
        if (step->is_skipped || !calls)
            continue;
        slots |= step->live_after & ~slot_bit(instruction->result);
        /* A new object's fields are stored after the allocator returns. */
        for (unsigned field = 0; opcode == OP_NEW && field < instruction->operand_count; field++)
            slots |= slot_bit(instruction->operands[field]);
    }
    return slots;
}

/* Counts each slot's uses, taking every loop to turn eight times. */
static void weigh_slots(const struct plan *plan, uint64_t weights[MAX_SLOTS])
{
    const struct body *body = plan->body;
    unsigned *depths = allocate(body->count, sizeof *depths);
    uint32_t *loop_ends = allocate(body->count, sizeof *loop_ends);
    for (uint32_t index = 0; index < body->count; index++)
        if (body->instructions[index].opcode == OP_JUMP && body->instructions[index].immediate <= index)
            loop_ends[body->instructions[index].immediate] = index + 1;

    for (uint32_t index = 0; index < body->count; index++) {
        for (uint32_t inside = index; inside < loop_ends[index]; inside++)
            depths[inside]++;
        const struct instruction *instruction = &body->instructions[index];
        const struct step *step = &plan->steps[index];
        if (step->is_skipped || step->is_cold)
            continue;
        uint64_t weight = (uint64_t)1 << (depths[index] < 10 ? 3 * depths[index] : 30);
        if (instruction->result != NO_SLOT && !step->is_fused)
            weights[instruction->result] += weight;
        for (unsigned operand = 0; operand < instruction->operand_count; operand++)
            if (step->operands[operand].kind != FACT_CONSTANT)
                weights[instruction->operands[operand]] += weight;
    }
    free(loop_ends);
    free(depths);
}

void plan_registers(struct plan *plan)
{
    uint64_t weights[MAX_SLOTS] = {0};
    weigh_slots(plan, weights);
    slot_set outlive_calls = slots_that_outlive_calls(plan);

    for (unsigned lost_count = 0;;) {
        unsigned busiest = 0;
        for (unsigned slot = 1; slot < plan->body->slot_count; slot++)
            if (weights[slot] > weights[busiest])
                busiest = slot;
        if (!weights[busiest])
            return;

        if (!(outlive_calls & slot_bit(busiest)) && lost_count < COUNT_OF(lost_in_calls)) {
            plan->homes[busiest] = in_register(lost_in_calls[lost_count++]);
        } else if (weights[busiest] > SAVING_COST && plan->saved_count < COUNT_OF(kept_in_calls)) {
            plan->saved[plan->saved_count] = kept_in_calls[plan->saved_count];
            plan->homes[busiest] = in_register(plan->saved[plan->saved_count++]);
        }
        weights[busiest] = 0;
    }
}

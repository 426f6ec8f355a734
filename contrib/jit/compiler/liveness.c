/*
 * The optimizer's third pass follows every path backward, and learns which slots will still be read. That removes
 * instructions whose results nobody needs, and lets a comparison branch on the processor's flags.
 */
#include "compiler/plan.h"

#include "support.h"

#include <stdlib.h>

static bool is_useless(const struct instruction *instruction, const struct step *step)
{
    if (instruction->result == NO_SLOT || (step->live_after & slot_bit(instruction->result)))
        return false;
    switch (instruction->opcode) {
    case OP_EQUAL:
    case OP_NOT_EQUAL:
    case OP_NOT:
    case OP_MOVE:
    case OP_GET_FIELD:
    case OP_IS:
    case OP_HAS_CLASS:
        return true;
    default: /* it may fault or have an effect, unless it was folded */
        return step->result.kind == FACT_CONSTANT;
    }
}

static slot_set live_before(const struct instruction *instruction, const struct step *step)
{
    slot_set live = step->live_after;
    if (is_useless(instruction, step))
        return live;
    live &= ~slot_bit(instruction->result);
    /* A constant becomes part of the machine instruction, and its slot is not read. */
    for (unsigned index = 0; index < instruction->operand_count; index++)
        if (step->operands[index].kind != FACT_CONSTANT)
            live |= slot_bit(instruction->operands[index]);
    return live;
}

/* Returns whether anything changed. */
static bool sweep_backward(struct plan *plan)
{
    bool changed = false;
    for (uint32_t index = plan->body->count; index-- > 0;) {
        struct step *step = &plan->steps[index];
        slot_set live = step->live_after;
        uint32_t successors[2];
        for (unsigned count = step->is_skipped ? 0 : plan_successors(plan, index, successors); count-- > 0;)
            live |= live_before(&plan->body->instructions[successors[count]], &plan->steps[successors[count]]);
        changed |= live != step->live_after;
        step->live_after = live;
    }
    return changed;
}

static void fuse_comparisons(struct plan *plan)
{
    const struct body *body = plan->body;
    bool *is_target = allocate(body->count, sizeof(bool));
    for (uint32_t index = 0; index < body->count; index++)
        if (opcode_has_target(body->instructions[index].opcode))
            is_target[body->instructions[index].immediate] = true;

    for (uint32_t index = 0; index + 1 < body->count; index++) {
        const struct instruction *comparison = &body->instructions[index], *branch = comparison + 1;
        struct step *step = &plan->steps[index], *next = step + 1;
        if (step->is_skipped || step->result.kind == FACT_CONSTANT || is_target[index + 1])
            continue;
        bool can_fuse = step->is_exact_test ? branch->opcode == OP_JUMP_IF_FALSE
                                            : opcode_compares(comparison->opcode) && opcode_branches(branch->opcode);
        if (can_fuse && branch->operands[0] == comparison->result && !(next->live_after & slot_bit(comparison->result)))
            step->is_fused = next->is_skipped = true;
    }
    free(is_target);
}

void plan_liveness(struct plan *plan)
{
    while (sweep_backward(plan))
        continue;
    for (uint32_t index = 0; index < plan->body->count; index++)
        plan->steps[index].is_skipped |= is_useless(&plan->body->instructions[index], &plan->steps[index]);
    fuse_comparisons(plan);
}

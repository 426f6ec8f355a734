/*
 * The optimizer's second pass follows every path forward, and learns which slots hold integers, objects or constants.
 * That removes type checks, folds arithmetic, and prunes branches.
 */
#include "compiler/plan.h"

#include "language/operators.h"
#include "support.h"

#include <stdlib.h>
#include <string.h>

static const struct fact unknown = {FACT_UNKNOWN, 0}, integer = {FACT_INTEGER, 0}, object = {FACT_OBJECT, 0};

static struct fact constant(value word)
{
    return (struct fact){FACT_CONSTANT, word};
}

static bool same(struct fact one, struct fact other)
{
    return one.kind == other.kind && one.constant == other.constant;
}

/* What holds where two paths meet. */
static struct fact join(struct fact one, struct fact other)
{
    if (same(one, other))
        return one;
    return fact_is_integer(one) && fact_is_integer(other) ? integer : unknown;
}

/* An operation that would fault is left to do so at run time. */
static struct fact fold(enum opcode opcode, struct fact left, struct fact right)
{
    if (left.kind != FACT_CONSTANT || right.kind != FACT_CONSTANT)
        return integer;
    if (opcode_needs_integers(opcode) && !(fact_is_integer(left) && fact_is_integer(right)))
        return integer;
    if (opcode_divides(opcode) && right.constant == from_integer(0))
        return integer;
    return constant(operator_apply(opcode, left.constant, right.constant));
}

static struct fact result_of(const struct instruction *instruction, const struct step *step,
                             const struct compiler_host *host)
{
    const struct fact *operands = step->operands;
    value word;
    switch (instruction->opcode) {
    case OP_CONSTANT:
        return constant(instruction->immediate);
    case OP_MOVE:
        return operands[0];
    case OP_NOT:
        return operands[0].kind == FACT_CONSTANT ? constant(from_integer(!is_true(operands[0].constant))) : integer;
    case OP_IS:
    case OP_HAS_CLASS:
        return operands[0].kind == FACT_CONSTANT || operands[0].kind == FACT_INTEGER ? constant(from_integer(0))
                                                                                     : integer;
    case OP_NEW:
        return object;
    case OP_GET_FIELD:
        /* An inlined method has a `self` of its own. */
        return step->call == 0 && host->field_is_constant(host->context, (uint32_t)instruction->immediate, &word)
                   ? constant(word)
                   : unknown;
    default:
        return opcode_is_binary(instruction->opcode) ? fold(instruction->opcode, operands[0], operands[1]) : unknown;
    }
}

/* Fills in the step, and turns the facts before its instruction into those after it. */
static void pass_through(const struct instruction *instruction, struct step *step, struct fact *slots,
                         const struct compiler_host *host)
{
    for (unsigned index = 0; index < instruction->operand_count; index++)
        step->operands[index] = slots[instruction->operands[index]];
    step->result = result_of(instruction, step, host);
    step->is_exact_test =
        instruction->opcode == OP_HAS_CLASS ||
        (instruction->opcode == OP_IS && host->class_is_final(host->context, (uint32_t)instruction->immediate));

    /* A failed check ends the program, so whatever runs next may rely on it. */
    if (opcode_needs_integers(instruction->opcode))
        for (unsigned index = 0; index < 2; index++)
            if (!fact_is_integer(step->operands[index]))
                slots[instruction->operands[index]] = integer;
    if (instruction->opcode == OP_SEND)
        slots[instruction->operands[0]] = object;
    if (instruction->result != NO_SLOT)
        slots[instruction->result] = step->result;
}

unsigned plan_successors(const struct plan *plan, uint32_t index, uint32_t successors[2])
{
    const struct instruction *instruction = &plan->body->instructions[index];
    bool may_jump = instruction->opcode == OP_JUMP;
    bool may_go_on = instruction->opcode != OP_JUMP && instruction->opcode != OP_RETURN;
    if (opcode_branches(instruction->opcode)) {
        struct fact condition = plan->steps[index].operands[0];
        bool jumps_if_constant = is_true(condition.constant) == (instruction->opcode == OP_JUMP_IF_TRUE);
        may_jump = condition.kind != FACT_CONSTANT || jumps_if_constant;
        may_go_on = condition.kind != FACT_CONSTANT || !jumps_if_constant;
    }
    unsigned count = 0;
    if (may_jump)
        successors[count++] = (uint32_t)instruction->immediate;
    if (may_go_on)
        successors[count++] = index + 1;
    return count;
}

/* Adds a path into a step, whose facts are `known`. Returns whether that changed them. */
static bool arrive(struct step *step, struct fact *known, const struct fact *arriving, unsigned slot_count)
{
    bool changed = step->is_skipped;
    for (unsigned slot = 0; slot < slot_count; slot++) {
        struct fact joined = step->is_skipped ? arriving[slot] : join(known[slot], arriving[slot]);
        changed |= !same(joined, known[slot]);
        known[slot] = joined;
    }
    step->is_skipped = false;
    return changed;
}

void plan_facts(struct plan *plan, const struct compiler_host *host)
{
    const struct body *body = plan->body;
    struct fact(*before)[MAX_SLOTS] = allocate(body->count, sizeof *before);
    if (body->has_self)
        before[0][SELF_SLOT] = object;
    for (uint32_t index = 1; index < body->count; index++)
        plan->steps[index].is_skipped = true;

    /* Facts only ever get weaker, so this ends. Only a change that flows back along a loop needs another sweep. */
    for (bool again = true; again;) {
        again = false;
        for (uint32_t index = 0; index < body->count; index++) {
            if (plan->steps[index].is_skipped)
                continue;
            struct fact slots[MAX_SLOTS];
            memcpy(slots, before[index], body->slot_count * sizeof slots[0]);
            pass_through(&body->instructions[index], &plan->steps[index], slots, host);
            uint32_t successors[2];
            for (unsigned count = plan_successors(plan, index, successors); count-- > 0;) {
                uint32_t next = successors[count];
                if (arrive(&plan->steps[next], before[next], slots, body->slot_count) && next <= index)
                    again = true;
            }
        }
    }
    free(before);
}

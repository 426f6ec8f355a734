#include "runtime/interpreter.h"

#include "language/operators.h"
#include "runtime/collector.h"
#include "runtime/runtime.h"

#include <alloca.h>
#include <string.h>

static value call(const struct body *body, const struct instruction *caller, const value *caller_slots);

static value apply_checked(const struct instruction *instruction, value left, value right)
{
    if (opcode_needs_integers(instruction->opcode) && !(is_integer(left) && is_integer(right)))
        runtime_fault(FAULT_NOT_INTEGER, instruction->line, instruction->opcode);
    if (opcode_divides(instruction->opcode) && right == from_integer(0))
        runtime_fault(FAULT_DIVISION_BY_ZERO, instruction->line, 0);
    return operator_apply(instruction->opcode, left, right);
}

static value create(const struct instruction *instruction, const value *slots)
{
    value object = runtime_new((uint32_t)instruction->immediate, instruction->line);
    /* The object is young, so these stores need no barrier. */
    for (unsigned field = 0; field < instruction->operand_count; field++)
        to_object(object)->fields[field] = slots[instruction->operands[field]];
    return object;
}

/* For the instructions that have a result. */
static value evaluate(const struct instruction *instruction, const value *slots)
{
    value first = slots[instruction->operands[0]];
    uint32_t number = (uint32_t)instruction->immediate;
    switch (instruction->opcode) {
    case OP_NOT:
        return from_integer(!is_true(first));
    case OP_CONSTANT:
        return instruction->immediate;
    case OP_MOVE:
        return first;
    case OP_GET_FIELD:
        return to_object(first)->fields[number];
    case OP_NEW:
        return create(instruction, slots);
    case OP_IS:
        return runtime_is(first, number);
    case OP_CALL:
        return call(&program.functions[number].body, instruction, slots);
    case OP_SEND:
        return call(&runtime_find_method(first, number, instruction->line)->body, instruction, slots);
    case OP_BUILTIN:
        return runtime_builtins[number](first);
    default:
        return apply_checked(instruction, first, slots[instruction->operands[1]]);
    }
}

/* The arguments are the operands of `caller`. */
static value call(const struct body *body, const struct instruction *caller, const value *caller_slots)
{
    /* The collector scans the machine's stack. A sanitizer may move a plain array off it, but not this. */
    value *slots = alloca(body->slot_count * sizeof(value));
    if ((uintptr_t)slots < runtime_stack_limit)
        runtime_fault(FAULT_STACK_OVERFLOW, body->line, 0);
    memset(slots, 0, body->slot_count * sizeof(value));
    for (unsigned slot = 0; slot < caller->operand_count; slot++)
        slots[slot] = caller_slots[caller->operands[slot]];

    for (const struct instruction *next = body->instructions;;) {
        const struct instruction *instruction = next++;
        const uint8_t *operands = instruction->operands;
        switch (instruction->opcode) {
        case OP_SET_FIELD:
            collector_store(&to_object(slots[operands[0]])->fields[instruction->immediate], slots[operands[1]]);
            break;
        case OP_JUMP:
            next = &body->instructions[instruction->immediate];
            break;
        case OP_JUMP_IF_FALSE:
        case OP_JUMP_IF_TRUE:
            if (is_true(slots[operands[0]]) == (instruction->opcode == OP_JUMP_IF_TRUE))
                next = &body->instructions[instruction->immediate];
            break;
        case OP_RETURN:
            return slots[operands[0]];
        default:
            slots[instruction->result] = evaluate(instruction, slots);
        }
    }
}

void interpret(const struct body *body)
{
    call(body, &(struct instruction){.opcode = OP_CALL}, NULL);
}

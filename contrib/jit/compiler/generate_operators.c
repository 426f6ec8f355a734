/* Machine code for the binary operators. It must agree with operator_apply; remember that the integer n is the word 2n.
 */
#include "compiler/generator.h"

static void check_integers(struct generator *generator)
{
    for (unsigned index = 0; index < 2; index++) {
        if (fact_is_integer(generator->step->operands[index]))
            continue;
        emit_test_bits(generator->assembler, in_register(generator_load(generator, index, RAX)), OBJECT_TAG);
        generator_fault_if(generator, IF_NOT_EQUAL, FAULT_NOT_INTEGER, generator->instruction->opcode);
    }
}

static void generate_comparison(struct generator *generator)
{
    static const enum condition conditions[] = {
        [OP_LESS] = IF_LESS,       [OP_LESS_EQUAL] = IF_LESS_EQUAL,
        [OP_GREATER] = IF_GREATER, [OP_GREATER_EQUAL] = IF_GREATER_EQUAL,
        [OP_EQUAL] = IF_EQUAL,     [OP_NOT_EQUAL] = IF_NOT_EQUAL,
    };
    enum condition condition = conditions[generator->instruction->opcode];
    struct operand left = in_register(generator_load(generator, 0, RAX));
    emit_arithmetic(generator->assembler, X86_CMP, left, generator_operand(generator, 1));
    if (generator->step->is_fused) {
        const struct instruction *branch = generator->instruction + 1;
        emit_jump(generator->assembler, branch->opcode == OP_JUMP_IF_TRUE ? condition : opposite(condition),
                  (uint32_t)branch->immediate);
    } else {
        generator_set_result_from_flags(generator, condition);
    }
}

/* The divisor's word is even, so never the -1 that could make the processor trap on overflow. */
static void generate_division(struct generator *generator)
{
    struct assembler *assembler = generator->assembler;
    struct operand divisor = generator_operand(generator, 1);
    if (divisor.kind != IMMEDIATE || divisor.number == 0) {
        divisor = in_register(generator_load(generator, 1, RCX));
        emit_arithmetic(assembler, X86_CMP, divisor, immediate(0));
        generator_fault_if(generator, IF_EQUAL, FAULT_DIVISION_BY_ZERO, 0);
    }
    emit_move(assembler, in_register(RAX), generator_operand(generator, 0));
    emit_divide(assembler, divisor);
    if (generator->instruction->opcode == OP_DIVIDE)
        emit_shift(assembler, X86_SHL, RAX, immediate(1));
    generator_set_result(generator, in_register(generator->instruction->opcode == OP_DIVIDE ? RAX : RDX));
}

/* The right operand as a plain number: an immediate, or in rcx. */
static struct operand untagged_right(struct generator *generator)
{
    struct operand right = generator_operand(generator, 1);
    if (right.kind == IMMEDIATE)
        return immediate((uint64_t)to_integer((value)right.number));
    emit_move(generator->assembler, in_register(RCX), right);
    emit_shift(generator->assembler, X86_SAR, RCX, immediate(1));
    return in_register(RCX);
}

static void generate_arithmetic(struct generator *generator)
{
    static const enum arithmetic operations[] = {
        [OP_ADD] = X86_ADD, [OP_SUBTRACT] = X86_SUB, [OP_AND] = X86_AND, [OP_OR] = X86_OR, [OP_XOR] = X86_XOR,
    };
    struct assembler *assembler = generator->assembler;
    const struct instruction *instruction = generator->instruction;

    /* Work in the result's own register, unless that would overwrite the right operand before it is read. */
    struct operand work = generator->plan->homes[instruction->result];
    if (work.kind != IN_REGISTER || instruction->result == instruction->operands[1])
        work = in_register(RAX);
    emit_move(assembler, work, generator_operand(generator, 0));

    if (instruction->opcode == OP_MULTIPLY) {
        emit_multiply(assembler, work.base, untagged_right(generator));
    } else if (instruction->opcode == OP_SHIFT_LEFT) {
        emit_shift(assembler, X86_SHL, work.base, untagged_right(generator));
    } else if (instruction->opcode == OP_SHIFT_RIGHT) {
        emit_shift(assembler, X86_SAR, work.base, untagged_right(generator));
        emit_arithmetic(assembler, X86_AND, work, immediate(~(value)OBJECT_TAG));
    } else {
        emit_arithmetic(assembler, operations[instruction->opcode], work, generator_operand(generator, 1));
    }
    generator_set_result(generator, work);
}

void generate_binary(struct generator *generator)
{
    enum opcode opcode = generator->instruction->opcode;
    if (opcode_needs_integers(opcode))
        check_integers(generator);
    if (opcode_compares(opcode))
        generate_comparison(generator);
    else if (opcode_divides(opcode))
        generate_division(generator);
    else
        generate_arithmetic(generator);
}

/* Walks a plan, and generates the frame, the control flow, the calls and the counters. */
#include "compiler/generator.h"

#include "support.h"

#include <stdlib.h>

static const enum machine_register argument_registers[MAX_PARAMETERS + 1] = {RDI, RSI, RDX, RCX, R8, R9};

struct operand generator_operand(const struct generator *generator, unsigned index)
{
    struct fact fact = generator->step->operands[index];
    return fact.kind == FACT_CONSTANT ? immediate(fact.constant)
                                      : generator->plan->homes[generator->instruction->operands[index]];
}

enum machine_register generator_load(struct generator *generator, unsigned index, enum machine_register scratch)
{
    struct operand operand = generator_operand(generator, index);
    if (operand.kind == IN_REGISTER)
        return operand.base;
    emit_move(generator->assembler, in_register(scratch), operand);
    return scratch;
}

void generator_set_result(struct generator *generator, struct operand from)
{
    emit_move(generator->assembler, generator->plan->homes[generator->instruction->result], from);
}

void generator_set_result_from_flags(struct generator *generator, enum condition condition)
{
    emit_condition_to_rax(generator->assembler, condition);
    emit_shift(generator->assembler, X86_SHL, RAX, immediate(1));
    generator_set_result(generator, in_register(RAX));
}

void generator_fault_if(struct generator *generator, enum condition condition, enum fault fault, uint32_t detail)
{
    struct fault_path path = {assembler_new_label(generator->assembler), fault, generator->assembler->position, detail};
    emit_jump(generator->assembler, condition, path.label);
    generator->faults = grow(generator->faults, generator->fault_count, sizeof path);
    generator->faults[generator->fault_count++] = path;
}

void generator_pass_arguments(struct generator *generator)
{
    /* No slot lives in an argument register, so the order does not matter. */
    for (unsigned index = 0; index < generator->instruction->operand_count; index++)
        emit_move(generator->assembler, in_register(argument_registers[index]), generator_operand(generator, index));
}

/* Only baseline code counts, and there every slot is in the frame, which a call leaves alone. */
static void generate_count(struct generator *generator)
{
    struct assembler *assembler = generator->assembler;
    if (!generator->plan->counts)
        return;
    uint32_t still_cold = assembler_new_label(assembler);
    emit_load_relocated(assembler, RAX, RELOCATION_COUNTDOWN, 0);
    emit_arithmetic(assembler, X86_SUB, in_memory(RAX, 0), immediate(1));
    emit_jump(assembler, IF_NOT_EQUAL, still_cold);
    emit_load_relocated(assembler, RDI, RELOCATION_METHOD, 0);
    emit_call(assembler, RELOCATION_ROUTINE, ROUTINE_TIER_UP);
    assembler_bind(assembler, still_cold);
}

static void generate_prologue(struct generator *generator)
{
    struct assembler *assembler = generator->assembler;
    const struct plan *plan = generator->plan;
    uint64_t words = plan->body->slot_count + plan->saved_count;
    assembler_set_position(assembler, (struct position){plan->body->line, 0});
    emit_enter(assembler);
    emit_arithmetic(assembler, X86_SUB, in_register(RSP), immediate(8 * (words + words % 2)));
    emit_load_relocated(assembler, RAX, RELOCATION_STACK_LIMIT, 0);
    emit_arithmetic(assembler, X86_CMP, in_register(RSP), in_register(RAX));
    generator_fault_if(generator, IF_BELOW, FAULT_STACK_OVERFLOW, 0);

    for (unsigned index = 0; index < plan->saved_count; index++)
        emit_move(assembler, frame_word(plan->body->slot_count + index), in_register(plan->saved[index]));
    for (unsigned slot = 0; slot < plan->body->argument_count; slot++)
        emit_move(assembler, plan->homes[slot], in_register(argument_registers[slot]));
    generate_block_probe(generator, 0); /* here, where no loop leads, it counts calls */
    generate_count(generator);
}

static void generate_return(struct generator *generator)
{
    const struct plan *plan = generator->plan;
    emit_move(generator->assembler, in_register(RAX), generator_operand(generator, 0));
    for (unsigned index = 0; index < plan->saved_count; index++)
        emit_move(generator->assembler, in_register(plan->saved[index]), frame_word(plan->body->slot_count + index));
    emit_leave(generator->assembler);
}

static void generate_call(struct generator *generator, enum relocation_kind kind, uint32_t target)
{
    generator_pass_arguments(generator);
    emit_call(generator->assembler, kind, target);
    generator_set_result(generator, in_register(RAX));
}

/* Returns the condition that holds if the first operand is true. */
static enum condition test_truth(struct generator *generator)
{
    emit_arithmetic(generator->assembler, X86_CMP, in_register(generator_load(generator, 0, RAX)), immediate(NIL));
    return IF_ABOVE;
}

static void generate_branch(struct generator *generator, bool jumps_on, uint32_t index, uint32_t target)
{
    struct fact fact = generator->step->operands[0];
    if (fact.kind != FACT_CONSTANT) {
        enum condition truth = test_truth(generator);
        generate_counted_jump(generator, jumps_on ? truth : opposite(truth), index, target);
    } else if (is_true(fact.constant) == jumps_on) {
        emit_jump(generator->assembler, ALWAYS, target);
    }
}

static void generate_jump(struct generator *generator, uint32_t index, uint32_t target)
{
    uint32_t next = index + 1;
    while (next < target && generator->plan->steps[next].is_skipped)
        next++;
    if (target <= index)
        generate_count(generator);
    if (next != target)
        emit_jump(generator->assembler, ALWAYS, target);
}

static void generate_instruction(struct generator *generator, uint32_t index)
{
    const struct instruction *instruction = generator->instruction;
    uint32_t target = (uint32_t)instruction->immediate;
    switch (instruction->opcode) {
    case OP_NOT:
        generator_set_result_from_flags(generator, opposite(test_truth(generator)));
        break;
    case OP_CONSTANT:
        generator_set_result(generator, immediate(instruction->immediate));
        break;
    case OP_MOVE:
        generator_set_result(generator, generator_operand(generator, 0));
        break;
    case OP_GET_FIELD:
        generate_get_field(generator);
        break;
    case OP_SET_FIELD:
        generate_set_field(generator);
        break;
    case OP_NEW:
        generate_new(generator);
        break;
    case OP_IS:
    case OP_HAS_CLASS:
        generate_is(generator);
        break;
    case OP_CALL:
        generate_call(generator, RELOCATION_FUNCTION, target);
        break;
    case OP_SEND:
        generate_send(generator);
        break;
    case OP_BUILTIN:
        generate_call(generator, RELOCATION_ROUTINE, ROUTINE_FIRST_BUILTIN + target);
        break;
    case OP_JUMP:
        generate_jump(generator, index, target);
        break;
    case OP_JUMP_IF_FALSE:
    case OP_JUMP_IF_TRUE:
        generate_branch(generator, instruction->opcode == OP_JUMP_IF_TRUE, index, target);
        break;
    case OP_RETURN:
        generate_return(generator);
        break;
    default:
        generate_binary(generator);
    }
}

static void generate_fault_path(struct assembler *assembler, const struct fault_path *path)
{
    assembler_set_position(assembler, path->position);
    assembler_bind(assembler, path->label);
    emit_move(assembler, in_register(RDI), immediate(path->fault));
    emit_move(assembler, in_register(RSI), immediate(path->position.line));
    emit_move(assembler, in_register(RDX), immediate(path->detail));
    emit_call(assembler, RELOCATION_ROUTINE, ROUTINE_FAULT);
}

struct compiler_output plan_generate(const struct plan *plan)
{
    struct assembler assembler = {.calls = plan->calls};
    struct generator generator = {.assembler = &assembler, .plan = plan};
    for (uint32_t index = 0; index < plan->body->count; index++)
        assembler_new_label(&assembler);

    generate_prologue(&generator);
    for (uint32_t index = 0; index < plan->body->count; index++) {
        generator.instruction = &plan->body->instructions[index];
        generator.step = &plan->steps[index];
        assembler_bind(&assembler, index);
        if (generator.step->is_skipped)
            continue;
        assembler_set_position(&assembler, (struct position){generator.instruction->line, generator.step->call});
        generate_block_probe(&generator, index);
        generate_class_probe(&generator, index);
        if (generator.step->result.kind == FACT_CONSTANT)
            generator_set_result(&generator, immediate(generator.step->result.constant));
        else
            generate_instruction(&generator, index);
    }
    for (size_t index = 0; index < generator.fault_count; index++)
        generate_fault_path(&assembler, &generator.faults[index]);
    free(generator.faults);
    return assembler_finish(&assembler);
}

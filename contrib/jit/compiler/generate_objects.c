/* Machine code for objects: fields, allocation, class tests and method calls. */
#include "compiler/generator.h"

static struct operand field_of(enum machine_register object, uint64_t field)
{
    return in_memory(object, (int32_t)(offsetof(struct object, fields) + field * sizeof(value)) - OBJECT_TAG);
}

void generate_get_field(struct generator *generator)
{
    generator_set_result(generator, field_of(generator_load(generator, 0, RAX), generator->instruction->immediate));
}

void generate_set_field(struct generator *generator)
{
    struct assembler *assembler = generator->assembler;
    struct operand field = field_of(generator_load(generator, 0, RAX), generator->instruction->immediate);
    struct fact stored = generator->step->operands[1];
    /* The collector need not hear of an integer or nil. */
    if (stored.kind == FACT_INTEGER || stored.kind == FACT_CONSTANT) {
        emit_move(assembler, field, generator_operand(generator, 1));
        return;
    }
    emit_address(assembler, RDI, field);
    emit_move(assembler, in_register(RSI), generator_operand(generator, 1));
    emit_call(assembler, RELOCATION_ROUTINE,
              stored.kind == FACT_OBJECT ? ROUTINE_OBJECT_BARRIER : ROUTINE_CHECKED_BARRIER);
}

void generate_new(struct generator *generator)
{
    struct assembler *assembler = generator->assembler;
    const struct instruction *instruction = generator->instruction;
    emit_move(assembler, in_register(RDI), immediate(instruction->immediate));
    emit_move(assembler, in_register(RSI), immediate(instruction->line));
    emit_call(assembler, RELOCATION_ROUTINE, ROUTINE_NEW);
    /* The object is young, so these stores need no barrier. */
    for (unsigned field = 0; field < instruction->operand_count; field++)
        emit_move(assembler, field_of(RAX, field), generator_operand(generator, field));
    generator_set_result(generator, in_register(RAX));
}

static void jump_unless_class(struct generator *generator, uint32_t class_id, uint32_t label)
{
    struct assembler *assembler = generator->assembler;
    enum machine_register subject = generator_load(generator, 0, RDX);
    if (generator->step->operands[0].kind != FACT_OBJECT) {
        emit_test_bits(assembler, in_register(subject), OBJECT_TAG);
        emit_jump(assembler, IF_EQUAL, label);
        emit_arithmetic(assembler, X86_CMP, in_register(subject), immediate(NIL));
        emit_jump(assembler, IF_EQUAL, label);
    }
    emit_compare_32(assembler, in_memory(subject, -OBJECT_TAG), class_id);
    emit_jump(assembler, IF_NOT_EQUAL, label);
}

void generate_is(struct generator *generator)
{
    struct assembler *assembler = generator->assembler;
    uint32_t class_id = (uint32_t)generator->instruction->immediate;
    if (!generator->step->is_exact_test) {
        generator_pass_arguments(generator);
        emit_move(assembler, in_register(RSI), immediate(class_id));
        emit_call(assembler, RELOCATION_ROUTINE, ROUTINE_IS);
        generator_set_result(generator, in_register(RAX));
        return;
    }
    if (generator->step->is_fused) {
        jump_unless_class(generator, class_id, (uint32_t)generator->instruction[1].immediate);
        return;
    }
    uint32_t done = assembler_new_label(assembler);
    emit_move(assembler, in_register(RAX), immediate(from_integer(0)));
    jump_unless_class(generator, class_id, done);
    emit_move(assembler, in_register(RAX), immediate(from_integer(1)));
    assembler_bind(assembler, done);
    generator_set_result(generator, in_register(RAX));
}

/* Calls through the site's first word, with the site in rax. code/dispatch.c has what happens next. */
void generate_send(struct generator *generator)
{
    struct assembler *assembler = generator->assembler;
    uint32_t selector = (uint32_t)generator->instruction->immediate;
    generator_pass_arguments(generator);
    if (generator->step->operands[0].kind != FACT_OBJECT) {
        emit_test_bits(assembler, in_register(RDI), OBJECT_TAG);
        generator_fault_if(generator, IF_EQUAL, FAULT_NOT_OBJECT, selector);
        emit_arithmetic(assembler, X86_CMP, in_register(RDI), immediate(NIL));
        generator_fault_if(generator, IF_EQUAL, FAULT_NOT_OBJECT, selector);
    }
    emit_load_relocated(assembler, RAX, RELOCATION_CALL_SITE, selector);
    emit_call_indirect(assembler, in_memory(RAX, 0));
    generator_set_result(generator, in_register(RAX));
}

#include "compiler/assembler.h"

#include "support.h"

#include <stdlib.h>
#include <string.h>

enum {
    REX = 0x40,
    REX_WIDE = 0x48
};

/* Rows are added with a position's first byte, so that one which comes to no code has none. */
static void add_rows(struct assembler *assembler)
{
    struct compiler_output *output = &assembler->output;
    struct position position = assembler->row_position = assembler->position;
    for (;;) {
        const struct inlined_call *call = position.call ? &assembler->calls[position.call - 1] : NULL;
        output->lines = grow(output->lines, output->line_count, sizeof *output->lines);
        output->lines[output->line_count++] =
            (struct line_row){(uint32_t)output->size, position.line, call ? call->callee : NO_FUNCTION};
        if (!call)
            return;
        position = call->position;
    }
}

static void put(struct assembler *assembler, uint64_t number, unsigned size)
{
    struct compiler_output *output = &assembler->output;
    if (memcmp(&assembler->position, &assembler->row_position, sizeof(struct position)) != 0)
        add_rows(assembler);
    for (; size > 0; size--, number >>= 8) {
        output->bytes = grow(output->bytes, output->size, 1);
        output->bytes[output->size++] = (uint8_t)number;
    }
}

static bool fits_8(int64_t number)
{
    return number >= INT8_MIN && number <= INT8_MAX;
}

static bool fits_32(int64_t number)
{
    return number >= INT32_MIN && number <= INT32_MAX;
}

/* The usual form: prefix, opcode of one or two bytes, ModRM. `middle` is a register, or more bits of opcode. */
static void encode(struct assembler *assembler, unsigned prefix, unsigned opcode, unsigned middle, struct operand other)
{
    prefix |= (middle >> 3) << 2 | (unsigned)other.base >> 3;
    if (prefix != REX)
        put(assembler, prefix, 1);
    if (opcode > 0xFF)
        put(assembler, opcode >> 8, 1);
    put(assembler, opcode, 1);

    unsigned mode = other.kind == IN_REGISTER ? 0xC0 : fits_8(other.number) ? 0x40 : 0x80;
    put(assembler, mode | (middle & 7) << 3 | (other.base & 7), 1);
    if (other.kind == IN_REGISTER)
        return;
    if ((other.base & 7) == RSP) /* as a base, rsp and r12 need an index byte that says "none" */
        put(assembler, 0x24, 1);
    put(assembler, (uint64_t)other.number, fits_8(other.number) ? 1 : 4);
}

static void load_64(struct assembler *assembler, enum machine_register to, uint64_t number)
{
    put(assembler, REX_WIDE | (unsigned)to >> 3, 1);
    put(assembler, 0xB8 | (to & 7), 1);
    put(assembler, number, 8);
}

static struct operand through_rcx(struct assembler *assembler, struct operand from)
{
    emit_move(assembler, in_register(RCX), from);
    return in_register(RCX);
}

void emit_move(struct assembler *assembler, struct operand to, struct operand from)
{
    if (to.kind == from.kind && to.base == from.base && to.number == from.number)
        return;
    if (from.kind == IMMEDIATE && fits_32(from.number)) {
        encode(assembler, REX_WIDE, 0xC7, 0, to);
        put(assembler, (uint64_t)from.number, 4);
    } else if (to.kind == IN_MEMORY) {
        encode(assembler, REX_WIDE, 0x89, (from.kind == IN_REGISTER ? from : through_rcx(assembler, from)).base, to);
    } else if (from.kind == IMMEDIATE) {
        load_64(assembler, to.base, (uint64_t)from.number);
    } else {
        encode(assembler, REX_WIDE, 0x8B, to.base, from);
    }
}

void emit_arithmetic(struct assembler *assembler, enum arithmetic operation, struct operand to, struct operand from)
{
    if (from.kind == IMMEDIATE && fits_32(from.number)) {
        encode(assembler, REX_WIDE, fits_8(from.number) ? 0x83 : 0x81, operation, to);
        put(assembler, (uint64_t)from.number, fits_8(from.number) ? 1 : 4);
    } else if (from.kind == IN_MEMORY && to.kind == IN_REGISTER) {
        encode(assembler, REX_WIDE, 8 * operation + 3, to.base, from);
    } else {
        from = from.kind == IN_REGISTER ? from : through_rcx(assembler, from);
        encode(assembler, REX_WIDE, 8 * operation + 1, from.base, to);
    }
}

void emit_multiply(struct assembler *assembler, enum machine_register to, struct operand from)
{
    encode(assembler, REX_WIDE, 0x0FAF, to, from.kind == IMMEDIATE ? through_rcx(assembler, from) : from);
}

void emit_divide(struct assembler *assembler, struct operand divisor)
{
    put(assembler, REX_WIDE, 1);
    put(assembler, 0x99, 1); /* cqo */
    encode(assembler, REX_WIDE, 0xF7, 7, divisor.kind == IMMEDIATE ? through_rcx(assembler, divisor) : divisor);
}

void emit_shift(struct assembler *assembler, enum shift operation, enum machine_register to, struct operand count)
{
    encode(assembler, REX_WIDE, count.kind == IMMEDIATE ? 0xC1 : 0xD3, operation, in_register(to));
    if (count.kind == IMMEDIATE)
        put(assembler, (uint64_t)count.number & 63, 1);
}

void emit_address(struct assembler *assembler, enum machine_register to, struct operand memory)
{
    encode(assembler, REX_WIDE, 0x8D, to, memory);
}

void emit_test_bits(struct assembler *assembler, struct operand subject, uint32_t mask)
{
    encode(assembler, REX, 0xF7, 0, subject);
    put(assembler, mask, 4);
}

void emit_compare_32(struct assembler *assembler, struct operand subject, uint32_t number)
{
    encode(assembler, REX, 0x81, X86_CMP, subject);
    put(assembler, number, 4);
}

void emit_condition_to_rax(struct assembler *assembler, enum condition condition)
{
    encode(assembler, REX, 0x0F90 | condition, 0, in_register(RAX)); /* setcc al */
    encode(assembler, REX, 0x0FB6, RAX, in_register(RAX));           /* movzx eax, al */
}

void emit_jump(struct assembler *assembler, enum condition condition, uint32_t label)
{
    if (condition != ALWAYS)
        put(assembler, 0x0F, 1);
    put(assembler, condition == ALWAYS ? 0xE9 : 0x80 | condition, 1);
    put(assembler, 0, 4);
    assembler->jumps = grow(assembler->jumps, assembler->jump_count, sizeof *assembler->jumps);
    assembler->jumps[assembler->jump_count++] = (struct pending_jump){(uint32_t)assembler->output.size, label};
}

void emit_call_indirect(struct assembler *assembler, struct operand target)
{
    encode(assembler, REX, 0xFF, 2, target);
}

void emit_enter(struct assembler *assembler)
{
    put(assembler, 0x55, 1);
    encode(assembler, REX_WIDE, 0x89, RSP, in_register(RBP));
}

void emit_leave(struct assembler *assembler)
{
    put(assembler, 0xC9, 1);
    put(assembler, 0xC3, 1);
}

/* Marks the last `size` bytes. */
static void relocate(struct assembler *assembler, enum relocation_kind kind, uint32_t target, unsigned size)
{
    struct compiler_output *output = &assembler->output;
    output->relocations = grow(output->relocations, output->relocation_count, sizeof *output->relocations);
    output->relocations[output->relocation_count++] =
        (struct relocation){kind, (uint32_t)output->size - size, target, assembler->position.line};
}

void emit_call(struct assembler *assembler, enum relocation_kind kind, uint32_t target)
{
    put(assembler, 0xE8, 1);
    put(assembler, 0, 4);
    relocate(assembler, kind, target, 4);
}

void emit_load_relocated(struct assembler *assembler, enum machine_register to, enum relocation_kind kind,
                         uint32_t target)
{
    load_64(assembler, to, 0);
    relocate(assembler, kind, target, 8);
}

void assembler_set_position(struct assembler *assembler, struct position position)
{
    assembler->position = position;
}

uint32_t assembler_new_label(struct assembler *assembler)
{
    assembler->labels = grow(assembler->labels, assembler->label_count, sizeof *assembler->labels);
    return (uint32_t)assembler->label_count++;
}

void assembler_bind(struct assembler *assembler, uint32_t label)
{
    assembler->labels[label] = (uint32_t)assembler->output.size;
}

struct compiler_output assembler_finish(struct assembler *assembler)
{
    /* At least one byte, so that the return address of a last call is still inside the method. */
    do
        put(assembler, TRAP_BYTE, 1);
    while (assembler->output.size % CODE_ALIGNMENT);

    for (size_t index = 0; index < assembler->jump_count; index++) {
        struct pending_jump jump = assembler->jumps[index];
        uint32_t distance = assembler->labels[jump.label] - jump.end;
        memcpy(assembler->output.bytes + jump.end - sizeof distance, &distance, sizeof distance);
    }
    free(assembler->labels);
    free(assembler->jumps);
    return assembler->output;
}

/* Encodes the few x86-64 instructions that the generator uses. Operands are 64 bits wide, and destinations come first.
 */
#ifndef JIT_ASSEMBLER_H
#define JIT_ASSEMBLER_H

#include "compiler/compiler.h"

/* The enumerations hold the processor's own encodings. */
/* clang-format off */
enum machine_register { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15, REGISTER_COUNT };
enum arithmetic { X86_ADD = 0, X86_OR = 1, X86_AND = 4, X86_SUB = 5, X86_XOR = 6, X86_CMP = 7 };
enum shift { X86_SHL = 4, X86_SAR = 7 };
enum condition {
    IF_BELOW = 2, IF_EQUAL = 4, IF_NOT_EQUAL = 5, IF_BELOW_EQUAL = 6, IF_ABOVE = 7,
    IF_LESS = 12, IF_GREATER_EQUAL = 13, IF_LESS_EQUAL = 14, IF_GREATER = 15, ALWAYS = 16
};
/* clang-format on */

struct operand {
    enum {
        IN_REGISTER,
        IN_MEMORY,
        IMMEDIATE
    } kind;
    enum machine_register base;
    int64_t number; /* the displacement, or the immediate */
};

struct pending_jump {
    uint32_t end; /* of the instruction */
    uint32_t label;
};

/* A place in the source. */
struct position {
    uint32_t line;
    uint32_t call; /* 0: in the function being compiled; else in the callee of the plan's `calls[call - 1]` */
};

struct inlined_call {
    uint32_t callee;
    struct position position;
};

/* Starts zeroed. */
struct assembler {
    struct compiler_output output;
    const struct inlined_call *calls;
    struct position position;
    struct position row_position; /* of the last chain of rows */
    uint32_t *labels;             /* their offsets */
    struct pending_jump *jumps;
    size_t label_count, jump_count;
};

static inline struct operand in_register(enum machine_register base)
{
    return (struct operand){IN_REGISTER, base, 0};
}

static inline struct operand in_memory(enum machine_register base, int32_t displacement)
{
    return (struct operand){IN_MEMORY, base, displacement};
}

static inline struct operand immediate(uint64_t number)
{
    return (struct operand){IMMEDIATE, RAX, (int64_t)number};
}

static inline enum condition opposite(enum condition condition)
{
    return condition ^ 1;
}

/* Of what follows. */
void assembler_set_position(struct assembler *assembler, struct position position);

/* Labels are numbered from 0, in the order of their making. */
uint32_t assembler_new_label(struct assembler *assembler);
void assembler_bind(struct assembler *assembler, uint32_t label);

/* Resolves the jumps, pads the code, and frees all but the output. */
struct compiler_output assembler_finish(struct assembler *assembler);

/* These four take any source. One that the processor cannot take there passes through rcx. */
void emit_move(struct assembler *assembler, struct operand to, struct operand from);
void emit_arithmetic(struct assembler *assembler, enum arithmetic operation, struct operand to, struct operand from);
void emit_multiply(struct assembler *assembler, enum machine_register to, struct operand from);
void emit_divide(struct assembler *assembler, struct operand divisor); /* rax, into rax and the remainder rdx */

/* `count` is an immediate, or rcx. */
void emit_shift(struct assembler *assembler, enum shift operation, enum machine_register to, struct operand count);

void emit_address(struct assembler *assembler, enum machine_register to, struct operand memory);
void emit_test_bits(struct assembler *assembler, struct operand subject, uint32_t mask);
void emit_compare_32(struct assembler *assembler, struct operand subject, uint32_t number);
void emit_condition_to_rax(struct assembler *assembler, enum condition condition); /* 0 or 1 */
void emit_jump(struct assembler *assembler, enum condition condition, uint32_t label);
void emit_call_indirect(struct assembler *assembler, struct operand target);
void emit_enter(struct assembler *assembler); /* push rbp; mov rbp, rsp */
void emit_leave(struct assembler *assembler); /* leave; ret */

/* These two leave a hole, and a relocation for it. */
void emit_call(struct assembler *assembler, enum relocation_kind kind, uint32_t target);
void emit_load_relocated(struct assembler *assembler, enum machine_register to, enum relocation_kind kind,
                         uint32_t target);

#endif

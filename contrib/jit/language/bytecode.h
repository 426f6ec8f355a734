/*
 * Bytecode: what the parser writes, the interpreter runs and the compiler reads.
 *
 * An instruction reads slots (the variables and temporaries of one call) and may write one. It holds no pointers:
 * functions, classes and selectors are numbers, so a body means the same in another process.
 */
#ifndef JIT_BYTECODE_H
#define JIT_BYTECODE_H

#include "language/value.h"

#define MAX_SLOTS 64          /* a set of slots fits one word */
#define MAX_PARAMETERS 5      /* with `self`, they fill the six argument registers */
#define MAX_INSTRUCTIONS 4096 /* in one body */
#define NO_SLOT UINT8_MAX
#define SELF_SLOT 0

enum opcode {
    /* result = operands[0] OPERATOR operands[1], for integers */
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_REMAINDER,
    OP_AND,
    OP_OR,
    OP_XOR,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,
    OP_LESS,
    OP_LESS_EQUAL,
    OP_GREATER,
    OP_GREATER_EQUAL,
    /* the same, for any values */
    OP_EQUAL,
    OP_NOT_EQUAL,

    OP_NOT,           /* result = !operands[0] */
    OP_CONSTANT,      /* result = immediate */
    OP_MOVE,          /* result = operands[0] */
    OP_GET_FIELD,     /* result = operands[0].fields[immediate]; operands[0] is always `self` */
    OP_SET_FIELD,     /* operands[0].fields[immediate] = operands[1]; likewise */
    OP_NEW,           /* result = an object of class `immediate`, whose fields are the operands */
    OP_IS,            /* result = whether operands[0] is of class `immediate`, or of a subclass */
    OP_CALL,          /* result = function `immediate` (operands) */
    OP_SEND,          /* result = the method of operands[0] for selector `immediate` (operands) */
    OP_BUILTIN,       /* result = builtin `immediate` (operands) */
    OP_JUMP,          /* to instruction `immediate`; the only jump that may go back */
    OP_JUMP_IF_FALSE, /* on operands[0] */
    OP_JUMP_IF_TRUE,
    OP_RETURN, /* operands[0] */

    OP_HAS_CLASS /* only the optimizer writes it: as OP_IS, but a subclass will not do */
};

enum builtin {
    BUILTIN_PRINT,
    BUILTIN_READ,
    BUILTIN_COLLECT,
    BUILTIN_RUNNING,
    BUILTIN_COUNT
};

/* The run-time errors that both the interpreter and generated code detect. Each comes with a line and a detail. */
enum fault {
    FAULT_NOT_INTEGER, /* detail: the opcode */
    FAULT_NOT_OBJECT,  /* detail: the selector */
    FAULT_DIVISION_BY_ZERO,
    FAULT_STACK_OVERFLOW
};

struct instruction {
    enum opcode opcode;
    uint32_t line;
    uint64_t immediate;
    uint8_t result; /* or NO_SLOT */
    uint8_t operand_count;
    uint8_t operands[MAX_FIELDS];
};

struct body {
    struct instruction *instructions;
    uint32_t count;
    uint32_t line;          /* of the declaration */
    uint8_t argument_count; /* `self` included; they arrive in the first slots */
    uint8_t slot_count;
    bool has_self;
};

static inline bool opcode_is_binary(enum opcode opcode)
{
    return opcode <= OP_NOT_EQUAL;
}

static inline bool opcode_needs_integers(enum opcode opcode)
{
    return opcode <= OP_GREATER_EQUAL;
}

static inline bool opcode_compares(enum opcode opcode)
{
    return opcode >= OP_LESS && opcode <= OP_NOT_EQUAL;
}

static inline bool opcode_divides(enum opcode opcode)
{
    return opcode == OP_DIVIDE || opcode == OP_REMAINDER;
}

static inline bool opcode_branches(enum opcode opcode)
{
    return opcode == OP_JUMP_IF_FALSE || opcode == OP_JUMP_IF_TRUE;
}

static inline bool opcode_has_target(enum opcode opcode)
{
    return opcode == OP_JUMP || opcode_branches(opcode);
}

#endif

/* The binary operators: how each is written, and what it means to the interpreter and the constant folder alike. */
#ifndef JIT_OPERATORS_H
#define JIT_OPERATORS_H

#include "language/bytecode.h"

struct binary_operator {
    const char *symbol;
    int precedence; /* a higher one binds tighter */
};

enum {
    PRECEDENCE_EITHER = 1, /* || */
    PRECEDENCE_BOTH,       /* && */
    PRECEDENCE_COMPARISON,
    PRECEDENCE_SUM,
    PRECEDENCE_PRODUCT
};

/* Indexed by opcode. */
extern const struct binary_operator binary_operators[OP_NOT_EQUAL + 1];

/* The caller has checked that the operands are integers where they must be, and that no divisor is 0. */
value operator_apply(enum opcode opcode, value left, value right);

#endif

#include "language/operators.h"

const struct binary_operator binary_operators[] = {
    [OP_ADD] = {"+", PRECEDENCE_SUM},
    [OP_SUBTRACT] = {"-", PRECEDENCE_SUM},
    [OP_MULTIPLY] = {"*", PRECEDENCE_PRODUCT},
    [OP_DIVIDE] = {"/", PRECEDENCE_PRODUCT},
    [OP_REMAINDER] = {"%", PRECEDENCE_PRODUCT},
    [OP_AND] = {"&", PRECEDENCE_PRODUCT},
    [OP_OR] = {"|", PRECEDENCE_SUM},
    [OP_XOR] = {"^", PRECEDENCE_SUM},
    [OP_SHIFT_LEFT] = {"<<", PRECEDENCE_PRODUCT},
    [OP_SHIFT_RIGHT] = {">>", PRECEDENCE_PRODUCT},
    [OP_LESS] = {"<", PRECEDENCE_COMPARISON},
    [OP_LESS_EQUAL] = {"<=", PRECEDENCE_COMPARISON},
    [OP_GREATER] = {">", PRECEDENCE_COMPARISON},
    [OP_GREATER_EQUAL] = {">=", PRECEDENCE_COMPARISON},
    [OP_EQUAL] = {"==", PRECEDENCE_COMPARISON},
    [OP_NOT_EQUAL] = {"!=", PRECEDENCE_COMPARISON},
};

value operator_apply(enum opcode opcode, value left, value right)
{
    /* What can overflow is done on the unsigned words, which wrap. */
    switch (opcode) {
    case OP_ADD:
        return left + right;
    case OP_SUBTRACT:
        return left - right;
    case OP_MULTIPLY:
        return left * (value)to_integer(right);
    case OP_DIVIDE:
        return from_integer(to_integer(left) / to_integer(right));
    case OP_REMAINDER:
        return from_integer(to_integer(left) % to_integer(right));
    case OP_AND:
        return left & right;
    case OP_OR:
        return left | right;
    case OP_XOR:
        return left ^ right;
    case OP_SHIFT_LEFT:
        return left << (to_integer(right) & 63);
    case OP_SHIFT_RIGHT:
        return from_integer(to_integer(left) >> (to_integer(right) & 63));
    case OP_LESS:
        return from_integer(to_integer(left) < to_integer(right));
    case OP_LESS_EQUAL:
        return from_integer(to_integer(left) <= to_integer(right));
    case OP_GREATER:
        return from_integer(to_integer(left) > to_integer(right));
    case OP_GREATER_EQUAL:
        return from_integer(to_integer(left) >= to_integer(right));
    case OP_EQUAL:
        return from_integer(left == right);
    default:
        return from_integer(left != right);
    }
}

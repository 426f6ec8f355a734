/* Enough of DWARF's expressions for PLTs, realigned stacks and hand-written assembly. */
#include "proto/unwind/eh_frame.h"

#define MAX_EXPRESSION_BYTES 64
#define MAX_DEPTH 6

enum {
    OP_DEREF = 0x06,
    OP_CONST1U = 0x08,
    OP_CONST4S = 0x0D,
    OP_CONSTU = 0x10,
    OP_CONSTS = 0x11,
    OP_AND = 0x1A,
    OP_MINUS = 0x1C,
    OP_MUL = 0x1E,
    OP_PLUS = 0x22,
    OP_PLUS_UCONST = 0x23,
    OP_SHL = 0x24,
    OP_GE = 0x2A,
    OP_LIT0 = 0x30,
    OP_LIT31 = 0x4F,
    OP_BREG0 = 0x70,
    OP_BREG31 = 0x8F,
};

/* A base and a number; or, if `loaded`, the word at base + offset, and a number. */
struct term {
    uint64_t number;
    int32_t offset;
    uint8_t base;
    bool loaded;
};

static bool is_constant(const struct term *term)
{
    return term->base == BASE_ZERO && !term->loaded;
}

static bool read_operand(struct memory_cursor *cursor, unsigned operation, uint64_t pc, struct term *term)
{
    *term = (struct term){.base = BASE_ZERO};
    if (operation >= OP_LIT0 && operation <= OP_LIT31) {
        term->number = operation - OP_LIT0;
    } else if (operation >= OP_CONST1U && operation <= OP_CONST4S) {
        size_t size = (size_t)1 << (operation - OP_CONST1U) / 2;
        term->number = operation & 1 ? (uint64_t)cursor_signed(cursor, size) : cursor_unsigned(cursor, size);
    } else if (operation == OP_CONSTU || operation == OP_CONSTS) {
        term->number = operation == OP_CONSTU ? cursor_uleb128(cursor) : (uint64_t)cursor_sleb128(cursor);
    } else if (operation >= OP_BREG0 && operation <= OP_BREG31) {
        bool is_pc = operation - OP_BREG0 == REGISTER_PC;
        term->number = (uint64_t)cursor_sleb128(cursor) + (is_pc ? pc : 0);
        term->base = is_pc ? BASE_ZERO : (uint8_t)(operation - OP_BREG0);
    } else {
        return false;
    }
    return true;
}

static bool combine(unsigned operation, struct term *left, const struct term *right)
{
    if (!is_constant(right) || (operation != OP_PLUS && operation != OP_MINUS && !is_constant(left)))
        return false;
    switch (operation) {
    case OP_PLUS:
        left->number += right->number;
        return true;
    case OP_MINUS:
        left->number -= right->number;
        return true;
    case OP_MUL:
        left->number *= right->number;
        return true;
    case OP_AND:
        left->number &= right->number;
        return true;
    case OP_SHL:
        left->number <<= right->number % 64;
        return true;
    case OP_GE:
        left->number = (int64_t)left->number >= (int64_t)right->number;
        return true;
    default:
        return false;
    }
}

static bool load(struct term *term)
{
    bool possible = !term->loaded && (int64_t)term->number == (int32_t)term->number;
    *term = (struct term){.offset = (int32_t)term->number, .base = term->base, .loaded = true};
    return possible;
}

static struct place place_of(const struct term *term)
{
    int64_t number = (int64_t)term->number;
    if (term->loaded && number == (int16_t)number)
        return (struct place){term->offset, (int16_t)number, term->base, PLACE_MEMORY};
    if (!term->loaded && number == (int32_t)number)
        return (struct place){(int32_t)number, 0, term->base, PLACE_VALUE};
    return (struct place){.kind = PLACE_TOO_HARD};
}

struct place expression_place(struct memory_cursor *cursor, uint64_t pc, const struct place *pushed)
{
    uint64_t size = cursor_uleb128(cursor), end = cursor->at + size;
    struct term stack[MAX_DEPTH];
    size_t depth = 0;
    if (pushed)
        stack[depth++] = (struct term){.base = pushed->base};
    bool sound = size <= MAX_EXPRESSION_BYTES;
    while (sound && cursor->at < end && !cursor->failed) {
        unsigned operation = (unsigned)cursor_unsigned(cursor, 1);
        if (depth < MAX_DEPTH && read_operand(cursor, operation, pc, &stack[depth]))
            depth++;
        else if (operation == OP_DEREF && depth > 0)
            sound = load(&stack[depth - 1]);
        else if (operation == OP_PLUS_UCONST && depth > 0)
            stack[depth - 1].number += cursor_uleb128(cursor);
        else if ((sound = depth > 1 && combine(operation, &stack[depth - 2], &stack[depth - 1])))
            depth--;
    }
    cursor->failed |= end < cursor->at;
    cursor->at = end;
    return sound && depth > 0 ? place_of(&stack[depth - 1]) : (struct place){.kind = PLACE_TOO_HARD};
}

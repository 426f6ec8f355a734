/* Builds one function's bytecode for the parser: hands out slots, finds variables, and appends instructions. */
#ifndef JIT_BUILDER_H
#define JIT_BUILDER_H

#include "language/lexer.h"

#define MAX_NESTING 100 /* blocks and expressions inside each other */

struct loop;

struct builder {
    struct lexer *lexer;
    struct function *function;
    struct class_info *owner;        /* the class of a method or a `fn` expression */
    const struct builder *enclosing; /* of a `fn` expression */
    struct loop *loop;               /* the innermost */
    unsigned nesting;

    /* Slots are a stack: the variables in scope, and above them the temporaries of one statement, which are nameless.
     */
    struct name names[MAX_SLOTS];
    uint8_t top;
    uint32_t last_join; /* the latest instruction that a jump leads to */
};

/* Bracket each step of recursion, so that no source text can exhaust the parser's stack. */
void builder_enter(struct builder *builder);
void builder_leave(struct builder *builder);

/* A new slot on top; `name` is "" for a temporary. */
uint8_t builder_push(struct builder *builder, const char *name);

/* The slot of one of this function's own variables, or NO_SLOT. */
uint8_t builder_find(const struct builder *builder, const char *name);

/* Whether this function, or one around it, has such a variable. */
bool builder_sees(const struct builder *builder, const char *name);

/* A slot that holds the variable's value. A variable of an enclosing function is captured. */
uint8_t builder_read(struct builder *builder, const char *name);

/* Appends an instruction that has no result, and returns its index. Line 0 means that of the last token. */
uint32_t builder_do(struct builder *builder, struct instruction instruction);

/* Frees the slots from `base` up, appends the instruction, and returns the temporary that holds its result. */
uint8_t builder_compute(struct builder *builder, uint8_t base, struct instruction instruction);

uint8_t builder_constant(struct builder *builder, value constant);
void builder_move(struct builder *builder, uint8_t to, uint8_t from);

/* Makes the jump at that index lead to the next instruction. */
void builder_land(struct builder *builder, uint32_t jump);

/* Shorthand for the operands in an instruction's initializer. */
#define OPERANDS(...) .operands = {__VA_ARGS__}, .operand_count = sizeof((uint8_t[]){__VA_ARGS__})

#endif

/*
 * The compiler, from bytecode to x86-64, and all that the runtime sees of it.
 *
 * It is a pure function of its input and of the host's answers. It keeps no state and never sees an address: its output
 * is bytes, with relocations for the runtime to fill in. So a compilation can be repeated with no runtime at all.
 *
 * Generated code follows the System V calling convention, and keeps frame pointers, so any profiler can walk its stack.
 */
#ifndef JIT_COMPILER_H
#define JIT_COMPILER_H

#include "language/bytecode.h"

#include <stddef.h>

#define CODE_ALIGNMENT 16
#define TRAP_BYTE 0xCC /* int3 */

enum tier {
    TIER_BASELINE,
    TIER_OPTIMIZED,
    TIER_COUNT
};

struct compiler_input {
    struct body body;
    enum tier tier;
};

/* Every question that the compiler may ask of the runtime. */
struct compiler_host {
    void *context;
    /* Whether this field of `self` holds the same integer in every call of the method being compiled, and which. */
    bool (*field_is_constant)(void *context, uint32_t field, value *constant);
    /* Whether the class has no subclass. */
    bool (*class_is_final)(void *context, uint32_t class_id);
};

/* What generated code calls in the runtime. */
enum routine {
    ROUTINE_CHECKED_BARRIER, /* (field's address, any value); both barriers change only rax and rdi */
    ROUTINE_OBJECT_BARRIER,  /* (field's address, an object) */
    ROUTINE_NEW,             /* (class, line) */
    ROUTINE_IS,              /* (value, class) */
    ROUTINE_FAULT,           /* (fault, line, detail) */
    ROUTINE_TIER_UP,         /* (method) */
    ROUTINE_FIRST_BUILTIN,   /* (arguments) */
    ROUTINE_COUNT = ROUTINE_FIRST_BUILTIN + BUILTIN_COUNT
};

enum relocation_kind {
    /* Four bytes: the distance from their end to... */
    RELOCATION_FUNCTION, /* function `target` */
    RELOCATION_ROUTINE,  /* routine `target` */
    /* Eight bytes: the address of... */
    RELOCATION_CALL_SITE,  /* a new call site for selector `target`, whose first word says where to call */
    RELOCATION_METHOD,     /* the method being compiled */
    RELOCATION_COUNTDOWN,  /* its 64-bit count of calls and loop turns left until it is hot */
    RELOCATION_STACK_LIMIT /* the lowest byte of stack that a program may use */
};

struct relocation {
    enum relocation_kind kind;
    uint32_t offset;
    uint32_t target;
    uint32_t line;
};

/* Holds from its offset to the next row's. */
struct line_row {
    uint32_t offset;
    uint32_t line;
};

struct compiler_output {
    uint8_t *bytes;
    struct relocation *relocations;
    struct line_row *lines;
    size_t size; /* a multiple of CODE_ALIGNMENT */
    size_t relocation_count, line_count;
};

struct compiler_output compiler_compile(const struct compiler_input *input, const struct compiler_host *host);
void compiler_output_free(struct compiler_output *output);

#endif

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

#include <ringside_pgo.h>
#include <stddef.h>

#define CODE_ALIGNMENT 16
#define TRAP_BYTE 0xCC /* int3 */

enum tier {
    TIER_BASELINE,
    TIER_OPTIMIZED,
    TIER_COUNT
};

/* Each of these changes the baseline's schema. */
enum compiler_option {
    OPTION_INSTRUMENT,    /* the baseline counts its blocks and edges; if off, it has no schema at all */
    OPTION_INLINING,      /* it samples receivers, and the optimizer devirtualizes and inlines */
    OPTION_PROFILE_CASTS, /* it samples what `is` tests */
    OPTION_COUNT
};

/* All zeros is the default. */
struct compiler_options {
    bool is_off[OPTION_COUNT];
};

extern const char *const compiler_option_names[OPTION_COUNT + 1]; /* ends in NULL */

/* `setting` is on, off, 1, 0, true or false. Returns false if it or the name is unknown. */
bool compiler_option_set(struct compiler_options *options, const char *name, const char *setting);

struct compiler_input {
    struct body body;
    enum tier tier;
    uint32_t function; /* whose body it is */
    struct compiler_options options;
};

#define MAX_LIKELY_CLASSES 2

/* What the baseline learned about one instruction. All zeros: nothing. It has no padding. */
struct site_profile {
    uint64_t calls; /* of its function */
    uint64_t runs;
    struct likely_class {
        uint32_t class_id;
        uint32_t likelihood;       /* in percent; 0: there is none */
    } classes[MAX_LIKELY_CLASSES]; /* of its first operand, the likeliest first */
};

/* Every question that the compiler may ask of the runtime. */
struct compiler_host {
    void *context;
    /* Whether this field of `self` holds the same integer in every call of the method being compiled, and which. */
    bool (*field_is_constant)(void *context, uint32_t field, value *constant);
    /* Whether the class has no subclass. */
    bool (*class_is_final)(void *context, uint32_t class_id);
    /* Whether an object of the first class `is` of the second. */
    bool (*class_is)(void *context, uint32_t class_id, uint32_t ancestor);
    /* Whether all objects of the class answer the selector with one declared function, and which. */
    bool (*find_method)(void *context, uint32_t class_id, uint32_t selector, uint32_t *function);
    /* Its instructions must last until the compilation ends. */
    struct body (*function_body)(void *context, uint32_t function);
    /* `site` is the index of an instruction in that function. */
    struct site_profile (*site_profile)(void *context, uint32_t function, uint32_t site);
};

/* What generated code calls in the runtime. */
enum routine {
    ROUTINE_CHECKED_BARRIER, /* (field's address, any value); both barriers change only rax and rdi */
    ROUTINE_OBJECT_BARRIER,  /* (field's address, an object) */
    ROUTINE_NEW,             /* (class, line) */
    ROUTINE_IS,              /* (value, class) */
    ROUTINE_FAULT,           /* (fault, line, detail) */
    ROUTINE_TIER_UP,         /* (method) */
    ROUTINE_SAMPLE_CLASS,    /* (count, table, value) */
    ROUTINE_FIRST_BUILTIN,   /* (arguments) */
    ROUTINE_COUNT = ROUTINE_FIRST_BUILTIN + BUILTIN_COUNT
};

enum relocation_kind {
    /* Four bytes: the distance from their end to... */
    RELOCATION_FUNCTION, /* function `target` */
    RELOCATION_ROUTINE,  /* routine `target` */
    /* Eight bytes: the address of... */
    RELOCATION_CALL_SITE,   /* a new call site for selector `target`, whose first word says where to call */
    RELOCATION_METHOD,      /* the method being compiled */
    RELOCATION_COUNTDOWN,   /* its 64-bit count of calls and loop turns left until it is hot */
    RELOCATION_STACK_LIMIT, /* the lowest byte of stack that a program may use */
    RELOCATION_COUNTER      /* entry `target` of the schema, wherever that is laid out */
};

struct relocation {
    enum relocation_kind kind;
    uint32_t offset;
    uint32_t target;
    uint32_t line;
};

#define NO_FUNCTION UINT32_MAX

/* Holds from its offset to the next greater one. Rows with one offset are a chain of inlined calls, innermost first. */
struct line_row {
    uint32_t offset;
    uint32_t line;
    uint32_t inlined; /* the function that the line is in, or NO_FUNCTION for the one being compiled */
};

struct compiler_output {
    uint8_t *bytes;
    struct relocation *relocations;
    struct line_row *lines;
    struct ringside_pgo_entry *schema; /* not laid out: the code reaches each entry through a relocation */
    size_t size;                       /* a multiple of CODE_ALIGNMENT */
    size_t relocation_count, line_count, schema_count;
};

struct compiler_output compiler_compile(const struct compiler_input *input, const struct compiler_host *host);
void compiler_output_free(struct compiler_output *output);

/* The schema that the baseline would have. Returns the number of entries, which the caller frees. */
size_t compiler_schema(const struct body *body, const struct compiler_options *options,
                       struct ringside_pgo_entry **entries);

#endif

/*
 * Changes to a process's code ranges, as records of TYPE_CODE_CHANGE.
 *
 * The agent decides what a call means, and bounds ranges of size 0. The server keeps a copy by three rules: a range
 * unloads those of its level that it overlaps (stubs are one level, all else the other); stubs move and go with their
 * block; and a rundown's end unloads all that was neither sent nor changed since its beginning. A change says all
 * about its range, so the copy recovers from any loss with one rundown.
 */
#ifndef PROTO_CODE_CHANGE_H
#define PROTO_CODE_CHANGE_H

#include "include/ringside.h"
#include "proto/basics.h"

enum code_operation {
    CODE_LOAD = 1,    /* with a description */
    CODE_MOVE = 2,    /* with a description; `other` is the old start */
    CODE_PRESENT = 3, /* with a description; `other` is the counter when the range came to be as it is */
    CODE_RESIZE = 4,  /* an open-ended range has a new bound; stubs that no longer fit are unloaded */
    CODE_UNLOAD = 5,
    CODE_HEAP = 6, /* new or changed, with a description; `other` is the end of the used part, or 0 */
    CODE_HEAP_DESTROY = 7,
    CODE_RUNDOWN_BEGIN = 8, /* `other` is code_changes_lost at that moment */
    CODE_RUNDOWN_END = 9,   /* `other` is the serial of the request that it answers */
};

enum code_flag {
    CODE_OPEN_ENDED = 1 << 0, /* added with size 0; `size` is its present bound */
    CODE_PRECOMPILED = 1 << 1,
    CODE_ENUMERATED = 1 << 2, /* a heap with an enumerator */
};

struct code_change {
    uint8_t operation;
    uint8_t kind;
    uint16_t flags;
    uint32_t tid;
    uint32_t heap_id;
    uint32_t range_id; /* tells a range from an earlier one at the same address */
    uint64_t start;
    uint64_t size;
    uint64_t other;
};

#define CODE_MAX_LINE_BYTES (240 * KIB)

/*
 * What is known of a range besides its place. It holds no pointers, so both sides keep it as it travels. `text` is the
 * name, tier and module, each ending in a NUL; then, aligned to 4, the rows; then their strings, each aligned to 4.
 */
struct code_description {
    uint32_t bytes; /* of all this */
    uint32_t line_count;
    uint32_t method_id[2]; /* in halves, which keeps the alignment at 4 */
    uint16_t name_length;
    uint16_t module_length;
    uint8_t tier_length;
    char text[];
};

struct code_description_row {
    uint32_t offset;
    uint32_t line;
    uint16_t file; /* a quarter of the string's offset in the description; 0: none */
    uint16_t function;
};

/*
 * Allocates `head_bytes`, followed by a description. `options` may be NULL. Returns 0 or a negative errno. The caller
 * frees `*head`.
 */
int code_description_create(void **head, size_t head_bytes, const char *name,
                            const struct ringside_code_options *options);

/* For a private copy of `size` untrusted bytes, aligned to 4. */
bool code_description_valid(const struct code_description *description, size_t size);

static inline const char *code_name(const struct code_description *description)
{
    return description->text;
}

/* NULL if there is none. */
static inline const char *code_tier(const struct code_description *description)
{
    return description->tier_length ? description->text + description->name_length + 1 : NULL;
}

/* NULL if there is none. */
static inline const char *code_module(const struct code_description *description)
{
    const char *module = description->text + description->name_length + 1 + description->tier_length + 1;
    return description->module_length ? module : NULL;
}

static inline uint64_t code_method_id(const struct code_description *description)
{
    return (uint64_t)description->method_id[1] << 32 | description->method_id[0];
}

struct ringside_code_line code_line(const struct code_description *description, size_t index);

/* The rows that hold at `offset`, innermost first: returns how many, from `*first`. */
size_t code_lines_at(const struct code_description *description, uint64_t offset, size_t *first);

/* "method" to "stub", by kind. The first is NULL. */
extern const char *const code_kind_names[RINGSIDE_CODE_STUB + 1];

static inline bool code_kind_valid(unsigned kind)
{
    return kind >= RINGSIDE_CODE_METHOD && kind <= RINGSIDE_CODE_STUB;
}

#endif

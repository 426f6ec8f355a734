/*
 * Named stacks, each part kept once: a stack is a path in a tree of locations. Parts are numbered from 1, where 0 is
 * none, and never change or move. A table that several threads share is used with its lock.
 */
#ifndef SERVER_STACKS_TABLE_H
#define SERVER_STACKS_TABLE_H

#include <pthread.h>

#include "include/ringside.h"
#include "server/base/intern_set.h"

/* Between these two lie the values of enum ringside_code_kind. */
#define LOCATION_UNKNOWN 0
#define LOCATION_NATIVE (RINGSIDE_CODE_STUB + 1)

#define LOCATION_MAX_LINES 128

/* A native module's executable part, or a heap of generated code. */
struct stack_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    uint32_t path; /* strings */
    uint32_t build_id;
};

struct stack_line {
    uint32_t function; /* strings */
    uint32_t file;
    uint32_t line;
};

/* What was at an address. Only `line_count` of the lines exist, and there is at least one. */
struct stack_location {
    uint64_t address; /* 0 for a frame that a runtime named */
    uint32_t mapping;
    uint32_t module; /* strings */
    uint32_t tier;
    uint16_t line_count;
    uint8_t kind;
    uint8_t uncertain;                           /* changes to the code at about that time went unseen */
    struct stack_line lines[LOCATION_MAX_LINES]; /* innermost first; all but the last were inlined */
};

struct stack_node {
    uint32_t caller;
    uint32_t location;
};

/* Every path begins at one of these two nodes, which have no location. */
enum {
    STACK_ROOT = 1,
    STACK_CUT = 2, /* the outer frames are missing */
};

struct stack_table {
    uint32_t references;
    pthread_mutex_t lock;
    struct intern_set strings;
    struct intern_set mappings;
    struct intern_set locations;
    struct intern_set nodes;
    struct intern_set failures; /* locations, each with a string: why it has no name. Files do not keep these. */
};

struct stack_table *stack_table_create(void);
struct stack_table *stack_table_hold(struct stack_table *table);
void stack_table_release(struct stack_table *table); /* NULL is ignored */
size_t stack_table_bytes(const struct stack_table *table);

/* NULL and the empty string are 0. */
uint32_t stack_table_add_string(struct stack_table *table, const char *text);
uint32_t stack_table_add_mapping(struct stack_table *table, const struct stack_mapping *mapping);
uint32_t stack_table_add_location(struct stack_table *table, const struct stack_location *location);
uint32_t stack_table_add_node(struct stack_table *table, uint32_t caller, uint32_t location);

/* NULL is ignored. */
void stack_table_add_failure(struct stack_table *table, uint32_t location, const char *reason);

/* Why the symbolizer could not name it, or NULL. */
const char *stack_table_failure(const struct stack_table *table, uint32_t location);

static inline const char *stack_table_string(const struct stack_table *table, uint32_t number)
{
    return number ? intern_set_key(&table->strings, number) : NULL;
}

static inline const struct stack_mapping *stack_table_mapping(const struct stack_table *table, uint32_t number)
{
    return intern_set_key(&table->mappings, number);
}

static inline const struct stack_location *stack_table_location(const struct stack_table *table, uint32_t number)
{
    return intern_set_key(&table->locations, number);
}

static inline const struct stack_node *stack_table_node(const struct stack_table *table, uint32_t number)
{
    return intern_set_key(&table->nodes, number);
}

static inline size_t stack_location_bytes(size_t line_count)
{
    return offsetof(struct stack_location, lines) + line_count * sizeof(struct stack_line);
}

static inline bool stack_location_has_name(const struct stack_location *location)
{
    return location->lines[location->line_count - 1].function != 0;
}

/* A code kind or "native"; NULL for an address in no known code. */
const char *stack_location_kind(const struct stack_location *location);

/* The locations of a stack, leaf first. `locations` has room for LIMIT_STACK_FRAMES. */
struct stack_path {
    size_t count;
    bool truncated;
};

struct stack_path stack_table_path(const struct stack_table *table, uint32_t node, uint32_t *locations);

/* Copies stacks into one table from any others, which it holds until it is closed. Begin with only `to` set. */
struct stack_copier {
    struct stack_table *to;
    struct intern_set copies;
    ARRAY_OF(struct stack_table *) sources;
};

/* Takes the lock of `from`. Returns the node in `to`. */
uint32_t stack_copier_copy(struct stack_copier *copier, struct stack_table *from, uint32_t node);
void stack_copier_close(struct stack_copier *copier);

#endif

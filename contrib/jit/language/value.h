/*
 * Values and objects, as the interpreter, the collector and generated code all see them.
 *
 * A value is one word. An integer n is 2n, so that sums need no untagging. An object is its address plus 1, and nil is
 * the object at address 0. The two false values, 0 and nil, are thus the two lowest words.
 */
#ifndef JIT_VALUE_H
#define JIT_VALUE_H

#include <stdbool.h>
#include <stdint.h>

typedef uint64_t value;

#define OBJECT_TAG 1
#define NIL ((value)OBJECT_TAG)
#define MAX_INTEGER (INT64_MAX / 2)
#define MAX_FIELDS 7
#define METHOD_FIELD 6 /* of a dynamic function; those before it hold what it captured */

/* Every object takes 64 bytes, which keeps the collector small. */
struct object {
    uint32_t class_id;
    value fields[MAX_FIELDS];
};

static inline bool is_integer(value word)
{
    return !(word & OBJECT_TAG);
}

static inline bool is_object(value word)
{
    return !is_integer(word) && word != NIL;
}

static inline bool is_true(value word)
{
    return word > NIL;
}

static inline value from_integer(int64_t integer)
{
    return (value)integer << 1;
}

static inline int64_t to_integer(value word)
{
    return (int64_t)word >> 1;
}

static inline value from_object(const struct object *object)
{
    return (uintptr_t)object + OBJECT_TAG;
}

static inline struct object *to_object(value word)
{
    return (struct object *)(uintptr_t)(word - OBJECT_TAG);
}

#endif

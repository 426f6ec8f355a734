/* A range of generated code, as it was for one stretch of time. A move or a new bound begins a new one. */
#ifndef SERVER_SYMBOLS_CODE_RANGE_H
#define SERVER_SYMBOLS_CODE_RANGE_H

#include "proto/code_change.h"
#include "proto/span_tree.h"

/* As a time to look at: the latest that is known. */
#define TIME_LATEST (INT64_MAX - 1)
#define STILL_LOADED INT64_MAX

struct code_heap {
    struct span key; /* `start` is the heap's id */
    struct span bounds;
    uint64_t end; /* of the used part; 0 if the runtime never said */
    size_t references;
    size_t range_count; /* of its loaded ranges */
    uint64_t named_bytes;
    bool enumerated;
    bool seen; /* since the rundown began */
    char name[];
};

/* Followed by its description. Only `unloaded` and `seen` ever change. */
struct code_range {
    struct span span;
    int64_t loaded; /* times of day */
    int64_t unloaded;
    struct code_heap *heap;
    uint32_t id;
    uint8_t kind;
    uint8_t flags;
    uint16_t seen; /* the last rundown that began before it was reported */
};

static inline const struct code_description *code_range_description(const struct code_range *range)
{
    return (const void *)(range + 1);
}

static inline const char *code_range_name(const struct code_range *range)
{
    return code_name(code_range_description(range));
}

/* The range, and the start of its name. */
static inline void code_range_prefetch(const struct code_range *range)
{
    for (size_t line = 0; line < 3; line++)
        __builtin_prefetch((const char *)range + line * CACHE_LINE);
}

static inline bool code_range_is_stub(const struct code_range *range)
{
    return range->kind == RINGSIDE_CODE_STUB;
}

static inline size_t code_range_bytes(const struct code_range *range)
{
    return sizeof *range + code_range_description(range)->bytes;
}

static inline void code_heap_release(struct code_heap *heap)
{
    if (--heap->references == 0)
        free(heap);
}

static inline void code_range_free(void *range)
{
    code_heap_release(((struct code_range *)range)->heap);
    free(range);
}

#endif

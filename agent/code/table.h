/*
 * The process's code ranges, and what adding, moving and removing one does to the others. Every effect is passed on
 * to the server and to perf's files. The caller holds the code lock.
 */
#ifndef AGENT_CODE_TABLE_H
#define AGENT_CODE_TABLE_H

#include <pthread.h>

#include "proto/code_change.h"
#include "proto/span_tree.h"

/* Followed by its description. */
struct ringside_code_heap {
    struct span key; /* `start` is the heap's id, which orders heaps in a tree */
    struct span bounds;
    uint64_t end; /* of the used part; 0 if the runtime never said */
    ringside_code_enumerator *enumerator;
    void *enumerator_context;
    pthread_t enumerating_thread;
    uint32_t enumerating; /* the enumerator is running; a futex */
    uint16_t enumeration; /* numbers its runs, from 1 */
};

/* Followed by its description. The size of an open-ended range is its present bound. */
struct range {
    struct span span;
    struct ringside_code_heap *heap;
    uint64_t since; /* the counter when it came to be as it is */
    uint32_t id;
    uint8_t kind;
    uint8_t flags;
    uint16_t enumeration; /* the run of the enumerator that last gave it; 0 if none did */
};

static inline const struct code_description *range_description(const struct range *range)
{
    return (const void *)(range + 1);
}

static inline const struct code_description *heap_description(const struct ringside_code_heap *heap)
{
    return (const void *)(heap + 1);
}

/* Stubs are one level, and all else the other. */
const struct span_tree *code_table_level(bool stubs);

/* These return 0 or a negative errno, and an error changes nothing. On success the table owns `range`. */
int code_table_add(struct range *range);
int code_table_move(struct range *range, uint64_t to);
int code_table_set_end(struct ringside_code_heap *heap, uint64_t end);

/* The heap's range of that kind at that start, or NULL. */
struct range *code_table_find(const struct ringside_code_heap *heap, enum ringside_code_kind kind, uint64_t start);

void code_table_remove(struct range *range);
void code_table_remove_heap(const struct ringside_code_heap *heap);

#endif

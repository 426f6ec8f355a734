/*
 * Address spans that do not overlap, in order: a B+ tree. The agent's code table and the server's copy of it are both
 * built on this, so they agree on what overlaps. The caller locks, and owns the spans.
 */
#ifndef PROTO_SPAN_TREE_H
#define PROTO_SPAN_TREE_H

#include "proto/basics.h"

/* Stands first in the caller's struct. `start` must not change while the span is in a tree. */
struct span {
    uint64_t start;
    uint64_t size; /* a span of size 0 contains nothing, but still takes up its start */
};

struct span_node;

/* All zeros is an empty tree. */
struct span_tree {
    struct span_node *root;
    struct span_node *spares;
    unsigned height;
    unsigned spare_count;
    size_t count;
};

static inline uint64_t span_end(const struct span *span)
{
    return span->start + span->size;
}

/* Sets memory aside so that the next insertion cannot fail. False if there is none. */
bool span_tree_reserve(struct span_tree *tree);

/* After span_tree_reserve. No span in the tree may have the same start. */
void span_tree_insert(struct span_tree *tree, struct span *span);
void span_tree_remove(struct span_tree *tree, const struct span *span);

/* Frees the tree's own memory, and passes each span to `release`. */
void span_tree_clear(struct span_tree *tree, void (*release)(void *span));

#define SPAN_TREE_PREFETCH_COUNT 32

/* Warms the cache for searches of up to that many addresses. Their misses overlap, where one search's cannot. */
void span_tree_prefetch(const struct span_tree *tree, const uint64_t *addresses, size_t count);

/* Each returns a span, or NULL. */
void *span_tree_at_or_before(const struct span_tree *tree, uint64_t address);
void *span_tree_at_or_after(const struct span_tree *tree, uint64_t address);
void *span_tree_after(const struct span_tree *tree, uint64_t address);
void *span_tree_starting_at(const struct span_tree *tree, uint64_t address);
void *span_tree_containing(const struct span_tree *tree, uint64_t address);
void *span_tree_last_overlapping(const struct span_tree *tree, struct span span);

#endif

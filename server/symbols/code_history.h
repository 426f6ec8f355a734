/* Ranges that were unloaded, to be found by address and time. The oldest are forgotten first. */
#ifndef SERVER_SYMBOLS_CODE_HISTORY_H
#define SERVER_SYMBOLS_CODE_HISTORY_H

#include "server/symbols/code_range.h"

/* A queue of ranges, in the order in which they were unloaded. */
struct range_queue {
    struct code_range **items;
    uint32_t first;
    uint32_t end;
    uint32_t capacity;
};

/* All zeros is empty. */
struct code_history {
    struct range_queue all;
    struct span_tree anchors[2]; /* of the outer ranges, and of the stubs */
    uint64_t alignments;         /* a bit for each alignment that an anchor has had */
    size_t bytes;
    int64_t horizon; /* before this, ranges may have been forgotten */
};

/* Takes the range. It was unloaded no earlier than any before it. */
void code_history_add(struct code_history *history, struct code_range *range);

/* The first range at that address that was loaded at some moment from `time` to `until`, or NULL. */
const struct code_range *code_history_find(const struct code_history *history, bool stub, uint64_t address,
                                           int64_t time, int64_t until);

void code_history_trim(struct code_history *history, size_t max_bytes);
void code_history_clear(struct code_history *history);

#endif

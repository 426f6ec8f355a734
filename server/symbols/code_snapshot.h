/*
 * The ranges of one moment, by address, a block before its stubs. Taking and releasing a snapshot need the state lock.
 * Reading it does not, so a long answer can be written while draining goes on.
 */
#ifndef SERVER_SYMBOLS_CODE_SNAPSHOT_H
#define SERVER_SYMBOLS_CODE_SNAPSHOT_H

#include "server/symbols/code_map.h"

/* A place in that order. */
struct code_position {
    uint64_t start;
    bool stub;
};

struct code_query {
    int64_t time;
    bool with_stubs;
    struct code_position from;
    size_t limit; /* 0: none */
};

struct code_snapshot {
    struct code_map *map;
    ARRAY_OF(const struct code_range *) ranges;
    bool has_more; /* beyond the limit */
};

void code_snapshot_take(struct code_snapshot *snapshot, struct code_map *map, const struct code_query *query);

/* Every range that the map remembers, loaded or not, in no order. */
void code_snapshot_take_history(struct code_snapshot *snapshot, struct code_map *map);

/* Puts them in the order in which they were loaded. Needs no lock. */
void code_snapshot_sort_by_time(struct code_snapshot *snapshot);

void code_snapshot_release(struct code_snapshot *snapshot);

#endif

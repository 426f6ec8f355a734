/* Finding the address range that holds an address, among ranges that may nest. All zeros is empty; free `items`. */
#ifndef SERVER_NATIVE_SYMBOLIZER_INTERVALS_H
#define SERVER_NATIVE_SYMBOLIZER_INTERVALS_H

#include "proto/basics.h"

struct interval {
    uint64_t start;
    uint64_t end;
    uint64_t reach; /* the highest end up to here, once sorted */
    uint32_t rank;  /* of those that start together, the highest wins */
    uint32_t value;
};

struct intervals {
    struct interval *items;
    size_t count;
    size_t capacity;
};

void intervals_add(struct intervals *intervals, uint64_t start, uint64_t end, uint32_t rank, size_t value);
void intervals_sort(struct intervals *intervals);

/* Once sorted: how many start at or before the address; and the last of those that holds it, or NULL. */
size_t intervals_starting_by(const struct intervals *intervals, uint64_t address);
const struct interval *intervals_find(const struct intervals *intervals, uint64_t address);

#endif

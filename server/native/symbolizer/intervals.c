#include "server/native/symbolizer/intervals.h"

#include "server/base/allocate.h"

void intervals_add(struct intervals *intervals, uint64_t start, uint64_t end, uint32_t rank, size_t value)
{
    if (start < end)
        ARRAY_APPEND(intervals, ((struct interval){start, end, 0, rank, (uint32_t)value}));
}

/* Of equals, the one that was added first comes last, and so wins. */
static int compare(const void *a, const void *b)
{
    const struct interval *first = a, *second = b;
    if (first->start != second->start)
        return first->start < second->start ? -1 : 1;
    if (first->rank != second->rank)
        return first->rank < second->rank ? -1 : 1;
    return (first->value < second->value) - (first->value > second->value);
}

void intervals_sort(struct intervals *intervals)
{
    if (intervals->count > 0)
        qsort(intervals->items, intervals->count, sizeof *intervals->items, compare);
    uint64_t reach = 0;
    for (size_t i = 0; i < intervals->count; i++)
        intervals->items[i].reach = reach = MAX(reach, intervals->items[i].end);
}

size_t intervals_starting_by(const struct intervals *intervals, uint64_t address)
{
    size_t low = 0, high = intervals->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (intervals->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct interval *intervals_find(const struct intervals *intervals, uint64_t address)
{
    for (size_t i = intervals_starting_by(intervals, address); i-- > 0 && intervals->items[i].reach > address;)
        if (address < intervals->items[i].end)
            return &intervals->items[i];
    return NULL;
}

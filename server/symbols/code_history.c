/*
 * Each range is filed under its anchor: the address in it that is a multiple of the highest power of two. Ranges with
 * one anchor overlap, so they were never loaded at the same time, and a binary search by time finds the only candidate.
 * A range whose anchor is a multiple of 2^k, and of no more, lies within 2^k of it, so an address has one possible
 * anchor for each k. However often an address was reused, a lookup is a few searches.
 */
#include "server/symbols/code_history.h"

#include <string.h>

#include "server/base/allocate.h"

/* What a range costs here besides itself, at most. */
#define INDEX_BYTES 128

struct anchor {
    struct span key;
    struct range_queue ranges;
};

static void queue_push(struct range_queue *queue, struct code_range *range)
{
    if (queue->end == queue->capacity) {
        uint32_t count = queue->end - queue->first;
        if (queue->first > 0)
            memmove(queue->items, queue->items + queue->first, count * sizeof(struct code_range *));
        *queue = (struct range_queue){queue->items, 0, count, 2 * count + 1};
        queue->items = reallocate(queue->items, queue->capacity * sizeof(struct code_range *));
    }
    queue->items[queue->end++] = range;
}

static uint64_t anchor_of(const struct span *span)
{
    uint64_t last = span_end(span) - 1;
    return span->start == 0 ? 0 : last & ~UINT64_C(0) << (63 - __builtin_clzll((span->start - 1) ^ last));
}

void code_history_add(struct code_history *history, struct code_range *range)
{
    queue_push(&history->all, range);
    history->bytes += code_range_bytes(range) + INDEX_BYTES;
    if (range->span.size == 0)
        return;
    struct span_tree *anchors = &history->anchors[code_range_is_stub(range)];
    uint64_t address = anchor_of(&range->span);
    struct anchor *anchor = span_tree_starting_at(anchors, address);
    if (!anchor) {
        anchor = allocate_zeroed(sizeof *anchor);
        anchor->key.start = address;
        while (!span_tree_reserve(anchors))
            allocate_draw_on_reserve();
        span_tree_insert(anchors, &anchor->key);
        history->alignments |= address & -address;
    }
    queue_push(&anchor->ranges, range);
}

/* The first range there that was loaded at some moment from `time` to `until`. */
static const struct code_range *find_at_anchor(const struct anchor *anchor, uint64_t address, int64_t time,
                                               int64_t until)
{
    if (!anchor)
        return NULL;
    uint32_t low = anchor->ranges.first;
    for (uint32_t high = anchor->ranges.end; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (anchor->ranges.items[middle]->unloaded <= time)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < anchor->ranges.end && anchor->ranges.items[low]->loaded <= until; low++)
        if (address - anchor->ranges.items[low]->span.start < anchor->ranges.items[low]->span.size)
            return anchor->ranges.items[low];
    return NULL;
}

const struct code_range *code_history_find(const struct code_history *history, bool stub, uint64_t address,
                                           int64_t time, int64_t until)
{
    const struct span_tree *anchors = &history->anchors[stub];
    if (anchors->count == 0)
        return NULL;
    const struct code_range *first = NULL;
    for (uint64_t left = history->alignments;; left &= left - 1) {
        uint64_t alignment = left & -left; /* the last is 0, and so is its anchor */
        const struct code_range *range =
            find_at_anchor(span_tree_starting_at(anchors, (address & -alignment) | alignment), address, time, until);
        first = range ? range : first;
        until = range ? range->loaded - 1 : until;
        if (until < time || left == 0)
            return first;
    }
}

static void forget_oldest(struct code_history *history)
{
    struct code_range *range = history->all.items[history->all.first++];
    struct span_tree *anchors = &history->anchors[code_range_is_stub(range)];
    struct anchor *anchor = range->span.size ? span_tree_starting_at(anchors, anchor_of(&range->span)) : NULL;
    if (anchor && ++anchor->ranges.first == anchor->ranges.end) {
        span_tree_remove(anchors, &anchor->key);
        free(anchor->ranges.items);
        free(anchor);
    }
    history->horizon = MAX(history->horizon, range->unloaded);
    history->bytes -= code_range_bytes(range) + INDEX_BYTES;
    code_range_free(range);
}

void code_history_trim(struct code_history *history, size_t max_bytes)
{
    while (history->bytes > max_bytes)
        forget_oldest(history);
}

void code_history_clear(struct code_history *history)
{
    code_history_trim(history, 0);
    free(history->all.items);
    span_tree_clear(&history->anchors[0], free);
    span_tree_clear(&history->anchors[1], free);
}

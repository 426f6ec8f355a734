#include "agent/code/table.h"

#include <errno.h>

#include "agent/clock.h"
#include "agent/code/live_jitdump.h"
#include "agent/code/live_perf_map.h"
#include "agent/code/notices.h"
#include "agent/code/report.h"

static struct span_tree outer_ranges, stubs;
static size_t open_ended_count; /* while 0, no change can affect a neighbour */
static uint32_t last_id;

const struct span_tree *code_table_level(bool of_stubs)
{
    return of_stubs ? &stubs : &outer_ranges;
}

static struct span_tree *level_of(const struct range *range)
{
    return range->kind == RINGSIDE_CODE_STUB ? &stubs : &outer_ranges;
}

static bool is_open_ended(const struct range *range)
{
    return range && (range->flags & CODE_OPEN_ENDED);
}

/* The span as the runtime gave it. */
static struct span declared_span(const struct range *range, uint64_t start)
{
    return (struct span){start, is_open_ended(range) ? 0 : range->span.size};
}

/* `before` is where the range was, for CODE_MOVE, CODE_RESIZE, and the CODE_PRESENT of a stub whose block moved. */
static void announce(enum code_operation operation, struct range *range, struct span before)
{
    range->since = clock_ticks();
    code_report_change(operation, range, before.start);
    if (operation != CODE_UNLOAD)
        code_notices_add(operation, range, before.start);
    live_perf_map_update(operation, range, before);
    live_jitdump_update(operation, range, before);
}

static struct range *last_stub_in(struct span span)
{
    return span.size > 0 ? span_tree_last_overlapping(&stubs, span) : NULL;
}

static void discard(struct range *range)
{
    for (struct range *stub; range->kind == RINGSIDE_CODE_BLOCK && (stub = last_stub_in(range->span));)
        discard(stub);
    code_notices_add(CODE_UNLOAD, range, 0);
    span_tree_remove(level_of(range), &range->span);
    open_ended_count -= is_open_ended(range);
    free(range);
}

static void unload(struct range *range)
{
    announce(CODE_UNLOAD, range, range->span);
    discard(range);
}

/* The size that an open-ended range would have at `start`. */
static uint64_t bound_at(const struct range *range, uint64_t start)
{
    const struct range *next = span_tree_after(level_of(range), start);
    if (next == range)
        next = span_tree_after(level_of(range), range->span.start);
    if (range->kind == RINGSIDE_CODE_STUB) {
        uint64_t block_end = span_end(span_tree_containing(&outer_ranges, start));
        return (next ? MIN(next->span.start, block_end) : block_end) - start;
    }
    const struct ringside_code_heap *heap = range->heap;
    if (next && next->span.start < span_end(&heap->bounds))
        return next->span.start - start;
    return MAX(heap->end ? heap->end : span_end(&heap->bounds), start) - start;
}

static void rebound(struct range *range);

/* A block's stubs shrink before it and grow after it, so that they always lie inside. */
static void resize(struct range *range, uint64_t size)
{
    struct span before = range->span;
    if (size == before.size)
        return;
    bool is_block = range->kind == RINGSIDE_CODE_BLOCK;
    uint64_t end = before.start + size;
    struct span given_up = {end, size < before.size ? before.size - size : 0};
    for (struct range *stub; is_block && (stub = last_stub_in(given_up));) {
        if (is_open_ended(stub) && stub->span.start < end)
            resize(stub, end - stub->span.start);
        else
            unload(stub);
    }
    range->span.size = size;
    announce(CODE_RESIZE, range, before);
    if (is_block)
        rebound(last_stub_in(range->span));
}

static void rebound(struct range *range)
{
    if (is_open_ended(range))
        resize(range, bound_at(range, range->span.start));
}

static struct range *open_ended_before(const struct span_tree *level, uint64_t start)
{
    struct range *range = open_ended_count > 0 && start > 0 ? span_tree_at_or_before(level, start - 1) : NULL;
    return is_open_ended(range) ? range : NULL;
}

/* Clears `span` for a newcomer: an open-ended range before it is bounded, and all else that it covers is unloaded. */
static void make_way(struct span_tree *level, struct span span)
{
    struct range *before = open_ended_before(level, span.start);
    if (before && span_end(&before->span) > span.start)
        resize(before, span.start - before->span.start);
    for (struct range *covered; (covered = span_tree_last_overlapping(level, span));)
        unload(covered);
}

static int check_in_heap(const struct ringside_code_heap *heap, struct span span)
{
    if (span.size == 0 && heap->bounds.size == 0)
        return -EINVAL;
    uint64_t end = span.start + MAX(span.size, 1);
    bool inside = heap->bounds.size == 0 || (span.start >= heap->bounds.start && end <= span_end(&heap->bounds));
    return end > span.start && inside ? 0 : -ERANGE;
}

/* A stub past the used part of the heap shows that the part has grown, if the last block there is open-ended. */
static int find_room_in_block(struct ringside_code_heap *heap, struct span stub)
{
    const struct range *block = span_tree_at_or_before(&outer_ranges, stub.start);
    if (!block || block->kind != RINGSIDE_CODE_BLOCK || block->heap != heap)
        return -ENOENT;
    if (stub.start + MAX(stub.size, 1) <= span_end(&block->span))
        return 0;
    bool is_last = is_open_ended(block) && span_tree_at_or_before(&outer_ranges, span_end(&heap->bounds) - 1) == block;
    return is_last && stub.size > 0 ? code_table_set_end(heap, span_end(&stub)) : -ENOENT;
}

static int prepare_place(struct range *range, struct span span)
{
    int error = check_in_heap(range->heap, span);
    if (!error && !span_tree_reserve(level_of(range)))
        error = -ENOMEM;
    if (!error && range->kind == RINGSIDE_CODE_STUB)
        error = find_room_in_block(range->heap, span);
    return error;
}

int code_table_add(struct range *range)
{
    struct span_tree *level = level_of(range);
    int error = prepare_place(range, range->span);
    if (error)
        return error;
    make_way(level, range->span);
    if (is_open_ended(range)) {
        range->span.size = bound_at(range, range->span.start);
        open_ended_count++;
    }
    range->id = ++last_id;
    span_tree_insert(level, &range->span);
    announce(CODE_LOAD, range, range->span);
    rebound(open_ended_before(level, range->span.start));
    return 0;
}

/* Takes a block's stubs out of their tree, chained through `heap`, which they share with the block. */
static struct range *detach_stubs(const struct range *block)
{
    struct range *chain = NULL;
    for (struct range *stub; block->kind == RINGSIDE_CODE_BLOCK && (stub = last_stub_in(block->span)); chain = stub) {
        span_tree_remove(&stubs, &stub->span);
        stub->heap = (void *)chain;
    }
    return chain;
}

static void attach_stubs(struct range *chain, const struct range *block, uint64_t distance)
{
    while (chain) {
        struct range *stub = chain;
        chain = (void *)stub->heap;
        stub->heap = block->heap;
        struct span before = stub->span;
        stub->span.start += distance;
        if (span_tree_reserve(&stubs)) {
            span_tree_insert(&stubs, &stub->span);
            /* The server moves the stubs that it knows, but in the middle of a rundown it may not know them yet. */
            announce(CODE_PRESENT, stub, before);
        } else {
            announce(CODE_UNLOAD, stub, before);
            code_notices_add(CODE_UNLOAD, stub, 0);
            open_ended_count -= is_open_ended(stub);
            free(stub);
        }
    }
}

int code_table_move(struct range *range, uint64_t to)
{
    struct span_tree *level = level_of(range);
    struct span place = declared_span(range, to);
    if (to == range->span.start)
        return 0;
    int error = prepare_place(range, place);
    if (error)
        return error;
    /* It travels no larger than it may be at either place, and is bounded anew when it arrives. */
    if (is_open_ended(range))
        resize(range, MIN(range->span.size, bound_at(range, to)));

    struct span before = range->span;
    struct range *its_stubs = detach_stubs(range);
    span_tree_remove(level, &range->span);
    make_way(level, place);
    range->span.start = to;
    span_tree_insert(level, &range->span);
    announce(CODE_MOVE, range, before);
    attach_stubs(its_stubs, range, to - before.start);

    rebound(range);
    rebound(open_ended_before(level, to));
    rebound(open_ended_before(level, before.start));
    return 0;
}

int code_table_set_end(struct ringside_code_heap *heap, uint64_t end)
{
    if (heap->bounds.size == 0)
        return -EINVAL;
    if (end < heap->bounds.start || end > span_end(&heap->bounds))
        return -ERANGE;
    heap->end = end;
    code_report_heap(CODE_HEAP, heap);
    rebound(open_ended_before(&outer_ranges, span_end(&heap->bounds)));
    return 0;
}

struct range *code_table_find(const struct ringside_code_heap *heap, enum ringside_code_kind kind, uint64_t start)
{
    struct range *range = span_tree_starting_at(code_table_level(kind == RINGSIDE_CODE_STUB), start);
    return range && range->heap == heap && range->kind == kind ? range : NULL;
}

void code_table_remove(struct range *range)
{
    const struct span_tree *level = level_of(range);
    uint64_t start = range->span.start;
    unload(range);
    rebound(open_ended_before(level, start));
}

void code_table_remove_heap(const struct ringside_code_heap *heap)
{
    /* One record stands for all its ranges, however many. */
    code_report_heap(CODE_HEAP_DESTROY, heap);
    uint64_t end = heap->bounds.size ? span_end(&heap->bounds) : UINT64_MAX;
    struct range *range = span_tree_at_or_after(&outer_ranges, heap->bounds.start);
    while (range && range->span.start < end) {
        uint64_t start = range->span.start;
        if (range->heap == heap) {
            live_perf_map_update(CODE_UNLOAD, range, range->span);
            discard(range);
            rebound(open_ended_before(&outer_ranges, start));
        }
        range = span_tree_after(&outer_ranges, start);
    }
}

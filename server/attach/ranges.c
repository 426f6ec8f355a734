#include "server/attach/ranges.h"

#include "server/base/clock.h"
#include "server/sessions/intake.h"

/* An agent in the same process counts its heaps from the other end. */
#define FIRST_HEAP_ID (UINT32_MAX - 15)

static const char *const heap_names[] = {"perf map", "jit", "precompiled", "stubs"};

static void apply(struct process *process, struct intake_code code)
{
    intake_code(process, &code, clock_wall_offset());
}

struct code_description *ranges_describe(const char *name, const struct ringside_code_options *options)
{
    void *description;
    while (code_description_create(&description, 0, name, options) != 0)
        allocate_draw_on_reserve();
    return description;
}

void ranges_add_heap(struct process *process, enum outside_heap heap, bool lags)
{
    AUTO_FREE struct code_description *name = ranges_describe(heap_names[heap], NULL);
    struct code_change change = {CODE_HEAP, .flags = lags ? CODE_ENUMERATED : 0, .heap_id = FIRST_HEAP_ID + heap};
    apply(process, (struct intake_code){change, name, .time = 0});
}

void ranges_load(struct process *process, const struct outside_range *range)
{
    struct code_map *map = &process->code;
    struct code_change change = {
        .operation = range->was_there && !map->had_rundown ? CODE_PRESENT : CODE_LOAD,
        .kind = (uint8_t)range->kind,
        .flags = range->heap == HEAP_PRECOMPILED ? CODE_PRECOMPILED : 0,
        .tid = range->tid,
        .heap_id = FIRST_HEAP_ID + range->heap,
        .start = range->span.start,
        .size = range->span.size,
    };
    /* To the map, CODE_PRESENT for a start that it has is only a new size. */
    if (span_tree_last_overlapping(&map->levels[range->kind == RINGSIDE_CODE_STUB], range->span))
        change.operation = CODE_LOAD;
    int64_t wall_offset = clock_wall_offset();
    int64_t since = range->was_there ? process->connected_at - wall_offset : range->time;
    /* News from outside comes late, and by several ways. */
    struct intake_code code = {change, range->description, .time = range->time, .since = since, .is_late = true};
    intake_code(process, &code, wall_offset);
}

void ranges_unload(struct process *process, const struct code_range *range, uint32_t tid, int64_t time)
{
    struct code_change change = {CODE_UNLOAD, range->kind, .tid = tid, .range_id = range->id,
                                 .start = range->span.start};
    apply(process, (struct intake_code){change, .time = time});
}

void ranges_unload_heap(struct process *process, enum outside_heap heap)
{
    struct code_change change = {CODE_HEAP_DESTROY, .tid = process->pid, .heap_id = FIRST_HEAP_ID + heap};
    apply(process, (struct intake_code){change, .time = time_now(CLOCK_MONOTONIC)});
}

bool ranges_heap_is(const struct code_range *range, enum outside_heap heap)
{
    return range->heap->key.start == FIRST_HEAP_ID + heap;
}

void ranges_keep(struct process *process)
{
    struct code_map *map = &process->code;
    for (struct code_heap *heap = span_tree_at_or_after(&map->heaps, FIRST_HEAP_ID); heap;
         heap = span_tree_after(&map->heaps, heap->key.start))
        heap->seen = true;
    for (size_t level = 0; level < COUNT_OF(map->levels); level++)
        for (struct code_range *range = span_tree_at_or_after(&map->levels[level], 0); range;
             range = span_tree_after(&map->levels[level], range->span.start))
            if (range->heap->key.start >= FIRST_HEAP_ID)
                range->seen = map->rundown;
}

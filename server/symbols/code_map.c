#include "server/symbols/code_map.h"

#include <string.h>

void code_map_init(struct code_map *map, int64_t horizon, void (*observer)(void *, const struct code_event *),
                   void *context)
{
    *map = (struct code_map){.history.horizon = horizon, .observer = observer, .context = context};
}

static void release_heap(void *heap)
{
    code_heap_release(heap);
}

void code_map_clear(struct code_map *map)
{
    code_history_clear(&map->history);
    span_tree_clear(&map->levels[false], code_range_free);
    span_tree_clear(&map->levels[true], code_range_free);
    span_tree_clear(&map->heaps, release_heap);
}

void code_map_begin_doubt(struct code_map *map, int64_t time)
{
    struct doubt *last = map->doubt_count ? &map->doubts[map->doubt_count - 1] : NULL;
    if (last && last->to >= time) {
        *last = (struct doubt){MIN(last->from, time), STILL_LOADED};
        code_map_bear_witness(map, NULL);
        return;
    }
    /* The two oldest become one, which errs on the side of doubt. */
    if (map->doubt_count == MAX_DOUBTS) {
        map->doubts[1].from = map->doubts[0].from;
        memmove(map->doubts, map->doubts + 1, --map->doubt_count * sizeof map->doubts[0]);
    }
    map->doubts[map->doubt_count++] = (struct doubt){time, STILL_LOADED};
    code_map_bear_witness(map, NULL);
}

void code_map_end_doubt(struct code_map *map, int64_t time)
{
    if (map->starved || map->doubt_count == 0 || map->doubts[map->doubt_count - 1].to != STILL_LOADED)
        return;
    map->doubts[map->doubt_count - 1].to = MIN(MAX(time, map->latest_change), TIME_LATEST);
    code_map_bear_witness(map, NULL);
}

void code_map_overflow(struct code_map *map)
{
    if (map->overflowed)
        return;
    map->overflowed = true;
    code_map_bear_witness(map, NULL);
}

bool code_map_in_doubt(const struct code_map *map, int64_t time)
{
    for (size_t i = 0; i < map->doubt_count; i++)
        if (map->doubts[i].from <= time && time < map->doubts[i].to)
            return true;
    return map->overflowed;
}

uint64_t code_map_used_bytes(const struct code_map *map, const struct code_heap *heap)
{
    if (heap->bounds.size == 0)
        return heap->named_bytes;
    const struct code_range *last = span_tree_at_or_before(&map->levels[false], span_end(&heap->bounds) - 1);
    while (last && last->heap != heap && last->span.start > heap->bounds.start)
        last = span_tree_at_or_before(&map->levels[false], last->span.start - 1);
    uint64_t end = MAX(heap->end, last && last->heap == heap ? span_end(&last->span) : 0);
    return MAX(MAX(end, heap->bounds.start) - heap->bounds.start, heap->named_bytes);
}

static const struct code_range *resolve_in_level(const struct code_map *map, bool stub, uint64_t address, int64_t time)
{
    const struct code_range *range = span_tree_containing(&map->levels[stub], address);
    if (range && range->loaded <= time)
        return range;
    return time < map->latest_change ? code_history_find(&map->history, stub, address, time, time) : NULL;
}

const struct code_range *code_map_resolve(const struct code_map *map, uint64_t address, int64_t time)
{
    const struct code_range *range = resolve_in_level(map, false, address, time);
    const struct code_range *stub =
        range && range->kind == RINGSIDE_CODE_BLOCK ? resolve_in_level(map, true, address, time) : NULL;
    return stub ? stub : range;
}

const struct code_range *code_map_resolve_next(const struct code_map *map, uint64_t address, int64_t time,
                                               int64_t until)
{
    const struct code_range *range = code_history_find(&map->history, false, address, time, until);
    range = range ? range : span_tree_containing(&map->levels[false], address);
    return range && range->loaded <= until ? code_map_resolve(map, address, MAX(time, range->loaded)) : NULL;
}

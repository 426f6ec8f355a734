#include "server/symbols/code_snapshot.h"

static int compare_positions(struct code_position a, struct code_position b)
{
    return a.start != b.start ? (a.start < b.start ? -1 : 1) : a.stub - b.stub;
}

static struct code_position position_of(const struct code_range *range)
{
    return (struct code_position){range->span.start, code_range_is_stub(range)};
}

static int by_position(const void *a, const void *b)
{
    return compare_positions(position_of(*(const struct code_range *const *)a),
                             position_of(*(const struct code_range *const *)b));
}

static int by_time_loaded(const void *a, const void *b)
{
    int64_t first = (*(const struct code_range *const *)a)->loaded,
            second = (*(const struct code_range *const *)b)->loaded;
    return first != second ? (first < second ? -1 : 1) : by_position(a, b);
}

static void sort(struct code_snapshot *snapshot, int (*order)(const void *, const void *))
{
    if (snapshot->ranges.count > 1)
        qsort(snapshot->ranges.items, snapshot->ranges.count, sizeof(const struct code_range *), order);
}

static bool is_wanted(const struct code_range *range, const struct code_query *query)
{
    return range->loaded <= query->time && query->time < range->unloaded &&
           (query->with_stubs || !code_range_is_stub(range)) && compare_positions(position_of(range), query->from) >= 0;
}

/* Up to one more than the limit, which tells whether there are more. */
static void take_loaded(struct code_snapshot *snapshot, const struct code_query *query)
{
    const struct span_tree *levels = snapshot->map->levels;
    const struct code_range *next[2] = {span_tree_at_or_after(&levels[false], query->from.start), NULL};
    if (query->with_stubs)
        next[true] = span_tree_at_or_after(&levels[true], query->from.start);
    while ((next[false] || next[true]) && (query->limit == 0 || snapshot->ranges.count <= query->limit)) {
        bool stub = !next[false] || (next[true] && next[true]->span.start < next[false]->span.start);
        if (is_wanted(next[stub], query))
            ARRAY_APPEND(&snapshot->ranges, next[stub]);
        next[stub] = span_tree_after(&levels[stub], next[stub]->span.start);
    }
}

void code_snapshot_take(struct code_snapshot *snapshot, struct code_map *map, const struct code_query *query)
{
    *snapshot = (struct code_snapshot){.map = map};
    map->pins++;
    take_loaded(snapshot, query);

    size_t loaded_count = snapshot->ranges.count;
    const struct range_queue *past = &map->history.all;
    for (uint32_t i = past->end; i > past->first && past->items[i - 1]->unloaded > query->time; i--)
        if (is_wanted(past->items[i - 1], query))
            ARRAY_APPEND(&snapshot->ranges, past->items[i - 1]);
    if (snapshot->ranges.count > loaded_count)
        sort(snapshot, by_position);

    snapshot->has_more = query->limit > 0 && snapshot->ranges.count > query->limit;
    if (snapshot->has_more)
        snapshot->ranges.count = query->limit;
}

void code_snapshot_take_history(struct code_snapshot *snapshot, struct code_map *map)
{
    code_snapshot_take(snapshot, map, &(struct code_query){.time = TIME_LATEST, .with_stubs = true});
    const struct range_queue *past = &map->history.all;
    for (uint32_t i = past->first; i < past->end; i++)
        ARRAY_APPEND(&snapshot->ranges, past->items[i]);
}

void code_snapshot_sort_by_time(struct code_snapshot *snapshot)
{
    sort(snapshot, by_time_loaded);
}

void code_snapshot_release(struct code_snapshot *snapshot)
{
    snapshot->map->pins--;
    free(snapshot->ranges.items);
}

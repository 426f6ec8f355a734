#include "server/symbols/code_map.h"

#include <string.h>

#include "server/base/limits.h"

/* One change as it is carried out. */
struct edit {
    struct code_map *map;
    uint32_t tid;
    int64_t time;
};

static void tell(const struct edit *edit, enum code_operation operation, const struct code_range *range, uint64_t from)
{
    struct code_event event = {operation, range, from, edit->tid, edit->time};
    edit->map->observer(edit->map->context, &event);
}

static struct code_range *copy_range(const struct code_range *model, const struct code_description *description)
{
    struct code_range *range = allocate(sizeof *range + description->bytes);
    *range = *model;
    memcpy(range + 1, description, description->bytes);
    range->unloaded = STILL_LOADED;
    range->heap->references++;
    return range;
}

static void insert(struct code_map *map, struct code_range *range)
{
    struct span_tree *level = &map->levels[code_range_is_stub(range)];
    if (!span_tree_reserve(level))
        out_of_memory();
    span_tree_insert(level, &range->span);
    range->seen = map->rundown;
    range->heap->range_count++;
    range->heap->named_bytes += code_range_is_stub(range) ? 0 : range->span.size;
    map->live_bytes += code_range_bytes(range);
}

/* The range stays readable until the change is over. */
static void retire(const struct edit *edit, struct code_range *range)
{
    struct code_map *map = edit->map;
    span_tree_remove(&map->levels[code_range_is_stub(range)], &range->span);
    range->heap->range_count--;
    range->heap->named_bytes -= code_range_is_stub(range) ? 0 : range->span.size;
    map->live_bytes -= code_range_bytes(range);
    range->unloaded = edit->time;
    code_history_add(&map->history, range);
}

static struct code_range *last_stub_in(const struct code_map *map, struct span span)
{
    return span.size > 0 ? span_tree_last_overlapping(&map->levels[true], span) : NULL;
}

static void unload(const struct edit *edit, struct code_range *range)
{
    for (struct code_range *stub; range->kind == RINGSIDE_CODE_BLOCK && (stub = last_stub_in(edit->map, range->span));)
        unload(edit, stub);
    retire(edit, range);
    tell(edit, CODE_UNLOAD, range, 0);
}

/* Returns whether anything was in the way. */
static bool make_way(const struct edit *edit, const struct code_range *range)
{
    const struct span_tree *level = &edit->map->levels[code_range_is_stub(range)];
    bool any = false;
    for (struct code_range *covered; (covered = span_tree_last_overlapping(level, range->span)); any = true)
        unload(edit, covered);
    return any;
}

/* The loaded range that the change means, if it starts at `start`. */
static struct code_range *find(const struct code_map *map, const struct code_change *change, uint64_t start)
{
    struct code_range *range = span_tree_starting_at(&map->levels[change->kind == RINGSIDE_CODE_STUB], start);
    return range && range->id == change->range_id ? range : NULL;
}

/* Puts a retired range back, in another place or size. */
static struct code_range *succeed(const struct edit *edit, const struct code_range *old, struct span span)
{
    struct code_range *range = copy_range(old, code_range_description(old));
    range->span = span;
    range->loaded = edit->time;
    make_way(edit, range);
    insert(edit->map, range);
    return range;
}

static void resize(const struct edit *edit, struct code_range *range, uint64_t size)
{
    range->seen = edit->map->rundown;
    if (size == range->span.size)
        return;
    struct span given_up = {range->span.start + size, size < range->span.size ? range->span.size - size : 0};
    for (struct code_range *stub; range->kind == RINGSIDE_CODE_BLOCK && (stub = last_stub_in(edit->map, given_up));)
        unload(edit, stub);
    retire(edit, range);
    succeed(edit, range, (struct span){range->span.start, size});
}

static void move(const struct edit *edit, struct code_range *range, struct span to)
{
    ARRAY_OF(struct code_range *) stubs = {0};
    for (struct code_range *stub;
         range->kind == RINGSIDE_CODE_BLOCK && (stub = last_stub_in(edit->map, range->span));) {
        retire(edit, stub);
        ARRAY_APPEND(&stubs, stub);
    }
    retire(edit, range);
    tell(edit, CODE_MOVE, succeed(edit, range, to), range->span.start);
    while (stubs.count > 0) {
        const struct code_range *stub = stubs.items[--stubs.count];
        uint64_t offset = stub->span.start - range->span.start;
        if (offset >= to.size || stub->span.size > to.size - offset) {
            tell(edit, CODE_UNLOAD, stub, 0);
            continue;
        }
        struct code_range *moved = succeed(edit, stub, (struct span){to.start + offset, stub->span.size});
        moved->seen = stub->seen; /* the agent has yet to say that this stub still exists */
        tell(edit, CODE_MOVE, moved, stub->span.start);
    }
    free(stubs.items);
}

static void load(const struct edit *edit, const struct code_change *change, const struct code_description *description,
                 int64_t since)
{
    struct code_map *map = edit->map;
    /* If the heap's own record was lost, the rundown that follows brings the range too. */
    struct code_heap *heap = span_tree_starting_at(&map->heaps, change->heap_id);
    if (!heap)
        return;
    struct code_range model = {
        .span = {change->start, change->size},
        .heap = heap,
        .id = change->range_id,
        .kind = change->kind,
        .flags = (uint8_t)change->flags,
    };
    /* Lifetimes at one address must not overlap, so only the first rundown can date a range back. */
    bool replaces = make_way(edit, &model);
    model.loaded = replaces || map->had_rundown ? edit->time : MIN(since, edit->time);
    if (map->live_bytes > LIMIT_LIVE_CODE_BYTES) {
        map->overflowed = true;
        return;
    }
    struct code_range *range = copy_range(&model, description);
    insert(map, range);
    if (map->had_rundown || change->operation != CODE_PRESENT)
        tell(edit, CODE_LOAD, range, 0);
}

static void set_heap(struct code_map *map, const struct code_change *change, const char *name)
{
    struct code_heap *heap = span_tree_starting_at(&map->heaps, change->heap_id);
    if (!heap && map->heaps.count >= LIMIT_HEAPS) {
        map->overflowed = true;
        return;
    }
    if (!heap) {
        heap = allocate_zeroed(sizeof *heap + strlen(name) + 1);
        memcpy(heap->name, name, strlen(name) + 1);
        heap->key.start = change->heap_id;
        heap->references = 1;
        if (!span_tree_reserve(&map->heaps))
            out_of_memory();
        span_tree_insert(&map->heaps, &heap->key);
    }
    map->had_heap = true;
    map->enumerated_heaps -= heap->enumerated;
    heap->enumerated = change->flags & CODE_ENUMERATED;
    map->enumerated_heaps += heap->enumerated;
    heap->bounds = (struct span){change->start, change->size};
    heap->end = change->other;
    heap->seen = true;
}

/* Unloads the heap's ranges or, if `heap` is NULL, those that the rundown did not report. */
static void sweep(const struct edit *edit, const struct code_heap *heap)
{
    struct span within = heap && heap->bounds.size ? heap->bounds : (struct span){0, UINT64_MAX};
    for (int stubs = 1; stubs >= 0; stubs--) {
        const struct span_tree *level = &edit->map->levels[stubs];
        struct code_range *range = span_tree_at_or_after(level, within.start);
        for (; range && range->span.start < span_end(&within) && (!heap || heap->range_count > 0);
             range = span_tree_after(level, range->span.start))
            if (heap ? range->heap == heap : range->seen != edit->map->rundown)
                unload(edit, range);
    }
}

static void destroy_heap(const struct edit *edit, struct code_heap *heap)
{
    sweep(edit, heap);
    edit->map->enumerated_heaps -= heap->enumerated;
    span_tree_remove(&edit->map->heaps, &heap->key);
    code_heap_release(heap);
}

static void begin_rundown(struct code_map *map)
{
    map->rundown++;
    for (struct code_heap *heap = span_tree_at_or_after(&map->heaps, 0); heap;
         heap = span_tree_after(&map->heaps, heap->key.start))
        heap->seen = false;
}

static void end_rundown(const struct edit *edit)
{
    struct code_map *map = edit->map;
    sweep(edit, NULL);
    for (struct code_heap *heap = span_tree_at_or_after(&map->heaps, 0), *next; heap; heap = next) {
        next = span_tree_after(&map->heaps, heap->key.start);
        if (!heap->seen)
            destroy_heap(edit, heap);
    }
    map->had_rundown = true;
}

static void change_range(const struct edit *edit, const struct code_change *change,
                         const struct code_description *description, int64_t since)
{
    enum code_operation operation = change->operation;
    struct code_range *range =
        operation == CODE_LOAD ? NULL : find(edit->map, change, operation == CODE_MOVE ? change->other : change->start);
    if (!range && description)
        load(edit, change, description, operation == CODE_PRESENT ? since : edit->time);
    else if (range && operation == CODE_MOVE)
        move(edit, range, (struct span){change->start, change->size});
    else if (range && operation == CODE_UNLOAD)
        unload(edit, range);
    else if (range)
        resize(edit, range, change->size);
}

bool code_map_apply(struct code_map *map, const struct code_change *change, const struct code_description *description,
                    int64_t time, int64_t since)
{
    bool of_range = change->operation >= CODE_LOAD && change->operation <= CODE_UNLOAD;
    bool described = (of_range && change->operation <= CODE_PRESENT) || change->operation == CODE_HEAP;
    if (described != (description != NULL) || (of_range && !code_kind_valid(change->kind)) ||
        change->start + MAX(change->size, 1) < change->start)
        return false;

    /* If the time of day is set back, lifetimes still follow one another. */
    map->latest_change = MIN(MAX(time, map->latest_change), TIME_LATEST);
    struct edit edit = {map, change->tid, map->latest_change};
    struct code_heap *heap =
        change->operation == CODE_HEAP_DESTROY ? span_tree_starting_at(&map->heaps, change->heap_id) : NULL;
    if (of_range)
        change_range(&edit, change, description, since);
    else if (change->operation == CODE_HEAP)
        set_heap(map, change, code_name(description));
    else if (heap)
        destroy_heap(&edit, heap);
    else if (change->operation == CODE_RUNDOWN_BEGIN)
        begin_rundown(map);
    else if (change->operation == CODE_RUNDOWN_END)
        end_rundown(&edit);
    if (map->pins == 0)
        code_history_trim(&map->history, LIMIT_CODE_HISTORY_BYTES);
    return true;
}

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
        return;
    }
    /* The two oldest become one, which errs on the side of doubt. */
    if (map->doubt_count == MAX_DOUBTS) {
        map->doubts[1].from = map->doubts[0].from;
        memmove(map->doubts, map->doubts + 1, --map->doubt_count * sizeof map->doubts[0]);
    }
    map->doubts[map->doubt_count++] = (struct doubt){time, STILL_LOADED};
}

void code_map_end_doubt(struct code_map *map, int64_t time)
{
    if (map->doubt_count > 0 && map->doubts[map->doubt_count - 1].to == STILL_LOADED)
        map->doubts[map->doubt_count - 1].to = MIN(MAX(time, map->latest_change), TIME_LATEST);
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
    return time < map->latest_change ? code_history_find(&map->history, stub, address, time) : NULL;
}

const struct code_range *code_map_resolve(const struct code_map *map, uint64_t address, int64_t time)
{
    const struct code_range *range = resolve_in_level(map, false, address, time);
    const struct code_range *stub =
        range && range->kind == RINGSIDE_CODE_BLOCK ? resolve_in_level(map, true, address, time) : NULL;
    return stub ? stub : range;
}

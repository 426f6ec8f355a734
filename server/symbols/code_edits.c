/* Carrying out changes to a code map. */
#include <string.h>

#include "server/base/limits.h"
#include "server/symbols/code_map.h"

/* A map asks the memory budget whenever it has grown by so much, and may always keep so much history. */
#define BUDGET_STEP (64 * KIB)

/* One change as it is carried out. */
struct edit {
    struct code_map *map;
    uint32_t tid;
    int64_t time;
    bool is_late;
};

static void tell(const struct edit *edit, enum code_operation operation, const struct code_range *range, uint64_t from)
{
    struct code_event event = {operation, range, from, edit->tid, edit->time};
    edit->map->observer(edit->map->context, &event);
}

static bool may_grow(enum memory_purpose purpose, size_t from, size_t to)
{
    return to / BUDGET_STEP <= from / BUDGET_STEP || memory_has_room(purpose, BUDGET_STEP);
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
    while (!span_tree_reserve(level))
        allocate_draw_on_reserve();
    span_tree_insert(level, &range->span);
    range->seen = map->rundown;
    range->heap->range_count++;
    range->heap->named_bytes += code_range_is_stub(range) ? 0 : range->span.size;
    map->live_bytes += code_range_bytes(range);
    code_map_bear_witness(map, range);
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
    code_map_bear_witness(map, range);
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

/* Lifetimes at one address must not overlap, so only the first rundown and late news can date a range back. */
static bool may_date_back(const struct edit *edit, struct span span, int64_t since)
{
    if (!edit->is_late)
        return !edit->map->had_rundown;
    return !code_map_resolve(edit->map, span.start, since) && !code_map_resolve(edit->map, span_end(&span) - 1, since);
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
    bool replaces = make_way(edit, &model);
    model.loaded = !replaces && since < edit->time && may_date_back(edit, model.span, since) ? since : edit->time;
    if (map->live_bytes > LIMIT_LIVE_CODE_BYTES) {
        code_map_overflow(map);
        return;
    }
    if (!may_grow(MEMORY_WORK, map->live_bytes, map->live_bytes + sizeof model + description->bytes)) {
        if (!map->starved)
            code_map_begin_doubt(map, model.loaded);
        map->starved = true;
        map->left_out++;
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
        code_map_overflow(map);
        return;
    }
    if (!heap) {
        heap = allocate_zeroed(sizeof *heap + strlen(name) + 1);
        memcpy(heap->name, name, strlen(name) + 1);
        heap->key.start = change->heap_id;
        heap->references = 1;
        while (!span_tree_reserve(&map->heaps))
            allocate_draw_on_reserve();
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
    map->starved = false;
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
        load(edit, change, description, operation == CODE_PRESENT || edit->is_late ? since : edit->time);
    else if (range && operation == CODE_MOVE)
        move(edit, range, (struct span){change->start, change->size});
    else if (range && operation == CODE_UNLOAD)
        unload(edit, range);
    else if (range)
        resize(edit, range, change->size);
}

bool code_map_apply(struct code_map *map, const struct code_change *change, const struct code_description *description,
                    int64_t time, int64_t since, bool is_late)
{
    bool of_range = change->operation >= CODE_LOAD && change->operation <= CODE_UNLOAD;
    bool described = (of_range && change->operation <= CODE_PRESENT) || change->operation == CODE_HEAP;
    if (described != (description != NULL) || (of_range && !code_kind_valid(change->kind)) ||
        change->start + MAX(change->size, 1) < change->start)
        return false;

    /* If the time of day is set back, lifetimes still follow one another. */
    map->latest_change = MIN(MAX(time, map->latest_change), TIME_LATEST);
    size_t history_bytes = map->history.bytes;
    struct edit edit = {map, change->tid, map->latest_change, is_late};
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
        code_history_trim(&map->history, may_grow(MEMORY_HISTORY, history_bytes, map->history.bytes)
                                             ? LIMIT_CODE_HISTORY_BYTES
                                             : MAX(history_bytes, BUDGET_STEP - 1));
    return true;
}

void code_map_restore(struct code_map *map, const struct code_range *model)
{
    bool is_loaded = model->unloaded == STILL_LOADED;
    if (is_loaded && span_tree_last_overlapping(&map->levels[code_range_is_stub(model)], model->span)) {
        code_map_overflow(map);
        return;
    }
    struct code_range *range = copy_range(model, code_range_description(model));
    range->unloaded = model->unloaded;
    map->latest_change = MAX(map->latest_change, is_loaded ? range->loaded : range->unloaded);
    if (is_loaded)
        insert(map, range);
    else
        code_history_add(&map->history, range);
}

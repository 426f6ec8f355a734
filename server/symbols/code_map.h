/*
 * The server's copy of one process's generated code, with its past. It follows the rules in proto/code_change.h, and
 * stays sound whatever it is told. Times are times of day. The caller holds the state lock.
 */
#ifndef SERVER_SYMBOLS_CODE_MAP_H
#define SERVER_SYMBOLS_CODE_MAP_H

#include "server/base/allocate.h"
#include "server/symbols/code_history.h"

/* What the map tells its observer. */
struct code_event {
    enum code_operation operation; /* CODE_LOAD, CODE_MOVE or CODE_UNLOAD */
    const struct code_range *range;
    uint64_t from;
    uint32_t tid;
    int64_t time;
};

#define MAX_DOUBTS 16

struct code_map {
    struct span_tree heaps;
    struct span_tree levels[2]; /* the loaded outer ranges, and stubs */
    struct code_history history;
    size_t live_bytes;
    int64_t latest_change;
    unsigned pins;

    void (*observer)(void *context, const struct code_event *event);
    /* NULL, or hears of every lifetime that begins or ends; and with no range, when what is in doubt changes. */
    void (*witness)(void *context, const struct code_range *range);
    void *context;

    bool had_heap;
    bool had_rundown;  /* until the first has ended, what it finds is not news */
    bool overflowed;   /* a limit was reached, so some code is missing for good */
    bool starved;      /* the memory budget kept some out since the last rundown began; another would bring it */
    uint64_t left_out; /* ranges that it kept out, ever */
    uint16_t rundown;
    size_t enumerated_heaps;

    /* The stretches of time in which changes were missing. The last is still open if it ends at STILL_LOADED. */
    struct doubt {
        int64_t from;
        int64_t to;
    } doubts[MAX_DOUBTS];
    size_t doubt_count;
};

/* Of ranges that were unloaded before `horizon` the map knows nothing. */
void code_map_init(struct code_map *map, int64_t horizon, void (*observer)(void *, const struct code_event *),
                   void *context);
void code_map_clear(struct code_map *map);

/*
 * `description` is valid, or NULL for an operation that has none. For CODE_PRESENT, `since` is when the range came to
 * be. So it is for a load that `is_late`, and may come after later changes. False if the change makes no sense.
 */
bool code_map_apply(struct code_map *map, const struct code_change *change, const struct code_description *description,
                    int64_t time, int64_t since, bool is_late);

/* Adds a copy of a range with its lifetime, as from a file. They must come in the order in which they were unloaded. */
void code_map_restore(struct code_map *map, const struct code_range *model);

/* From `time` on changes are missing; and from `time` on, thanks to a rundown, none is. */
void code_map_begin_doubt(struct code_map *map, int64_t time);
void code_map_end_doubt(struct code_map *map, int64_t time);

/* Some code is missing for good. */
void code_map_overflow(struct code_map *map);

/* Whether the map's account of that moment may be wrong or have holes. */
bool code_map_in_doubt(const struct code_map *map, int64_t time);

/* For the map's own files. */
static inline void code_map_bear_witness(const struct code_map *map, const struct code_range *range)
{
    if (map->witness)
        map->witness(map->context, range);
}

static inline size_t code_map_range_count(const struct code_map *map)
{
    return map->levels[false].count + map->levels[true].count;
}

/* From the heap's base to its end or its last range, whichever is further. A heap with no bounds is just its ranges. */
uint64_t code_map_used_bytes(const struct code_map *map, const struct code_heap *heap);

/* The innermost range at that address and time, or NULL. */
const struct code_range *code_map_resolve(const struct code_map *map, uint64_t address, int64_t time);

/* The same or, if there was none, the first to be loaded there by `until`. */
const struct code_range *code_map_resolve_next(const struct code_map *map, uint64_t address, int64_t time,
                                               int64_t until);

#endif

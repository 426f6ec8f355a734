#include "server/native/map.h"

#include <string.h>
#include <unistd.h>

#include "server/base/limits.h"
#include "server/symbols/code_range.h"

#define MAX_BLIND_SPANS 256

static void drop_incoming(struct native_map *map)
{
    for (size_t i = 0; i < map->incoming.count; i++)
        native_module_release(map->incoming.items[i].module);
    free(map->incoming.items);
    memset(&map->incoming, 0, sizeof map->incoming);
    native_file_release(map->incoming_root);
    map->incoming_root = NULL;
    map->overflowed = false;
}

void native_map_begin_report(struct native_map *map, int root)
{
    drop_incoming(map);
    map->incoming_root = native_file_share_root(root);
}

void native_map_add(struct native_map *map, const struct mapping *mapping, int fd)
{
    struct native_module *module = native_module_create(mapping, fd, map->incoming_root);
    if (!module)
        return;
    /* /proc lists them in order, but may repeat itself when they change meanwhile. */
    size_t count = map->incoming.count;
    bool in_order =
        module->start < module->end && (!count || map->incoming.items[count - 1].module->end <= module->start);
    map->overflowed |= count == LIMIT_NATIVE_MODULES;
    struct native_stay stay = {.module = module, .permanent = mapping->flags & MAPPING_PERMANENT};
    if (in_order && !map->overflowed)
        ARRAY_APPEND(&map->incoming, stay);
    else
        native_module_release(module);
}

/* ---- Taking a report ---- */

static void add_blind_span(struct native_map *map, int64_t from, int64_t to)
{
    struct native_span *spans = map->blind_spans.items;
    while (map->blind_spans.count > 0 && spans[map->blind_spans.count - 1].to >= from) {
        struct native_span last = spans[--map->blind_spans.count];
        from = MIN(from, last.from);
        to = MAX(to, last.to);
    }
    if (map->blind_spans.count == MAX_BLIND_SPANS) {
        spans[1].from = spans[0].from;
        memmove(spans, spans + 1, --map->blind_spans.count * sizeof *spans);
    }
    ARRAY_APPEND(&map->blind_spans, ((struct native_span){from, to}));
}

static int compare_starts(const void *a, const void *b)
{
    uint64_t first = ((const struct native_stay *)a)->module->start;
    uint64_t second = ((const struct native_stay *)b)->module->start;
    return (first > second) - (first < second);
}

static int compare_departures(const void *a, const void *b)
{
    int64_t first = ((const struct native_stay *)a)->gone_by, second = ((const struct native_stay *)b)->gone_by;
    return (first < second) - (first > second);
}

/* Returns whether the incoming report has the stay's module, and marks that entry as seen. */
static bool prolong(struct native_map *map, struct native_stay *stay)
{
    struct native_stay *again =
        map->incoming.count ? bsearch(stay, map->incoming.items, map->incoming.count, sizeof *stay, compare_starts)
                            : NULL;
    if (!again || again->module->end != stay->module->end || !native_modules_agree(again->module, stay->module))
        return false;
    if (!stay->module->file) {
        native_module_release(stay->module);
        stay->module = native_module_hold(again->module);
    }
    stay->permanent |= again->permanent;
    again->first_seen = 1;
    return true;
}

static void forget_oldest(struct native_map *map, size_t keep)
{
    if (map->stays.count <= keep)
        return;
    qsort(map->stays.items, map->stays.count, sizeof *map->stays.items, compare_departures);
    map->horizon = MAX(map->horizon, map->stays.items[keep].gone_by);
    while (map->stays.count > keep)
        native_module_release(map->stays.items[--map->stays.count].module);
}

/* Returns how many files have gone. */
static uint64_t merge_incoming(struct native_map *map, const struct module_report *report)
{
    uint64_t departures = 0, previous_inode = 0;
    for (size_t i = 0; i < map->stays.count; i++) {
        struct native_stay *stay = &map->stays.items[i];
        if (stay->gone_by != STILL_LOADED)
            continue;
        if (!prolong(map, stay)) {
            stay->gone_by = report->ended;
            departures += stay->module->inode != previous_inode;
        }
        previous_inode = stay->module->inode;
    }
    for (size_t i = 0; i < map->incoming.count; i++) {
        struct native_stay stay = map->incoming.items[i];
        if (stay.first_seen)
            continue;
        native_module_hold(stay.module);
        stay.absent_at = map->latest.began;
        stay.first_seen = report->ended;
        stay.gone_by = STILL_LOADED;
        ARRAY_APPEND(&map->stays, stay);
    }
    forget_oldest(map, map->incoming.count + LIMIT_NATIVE_UNLOADED_MODULES);
    if (map->stays.count > 0)
        qsort(map->stays.items, map->stays.count, sizeof *map->stays.items, compare_starts);
    return departures;
}

bool native_map_end_report(struct native_map *map, enum modules_outcome outcome, const struct module_report *report)
{
    bool is_first = map->latest.ended == 0;
    bool listed = outcome == MODULES_LISTED && map->incoming.count > 0 && !map->overflowed;
    bool taken = (listed || (outcome == MODULES_UNCHANGED && !is_first)) && report->began > 0 && report->ended > 0 &&
                 report->ended < TIME_LATEST;
    if (taken) {
        uint64_t departures = listed ? merge_incoming(map, report) : 0, reach = 0;
        bool counted = report->after.known && (is_first || map->latest.before.known);
        if (!counted || report->after.unloads - map->latest.before.unloads > departures)
            add_blind_span(map, map->latest.began, report->ended);
        for (size_t i = 0; i < map->stays.count; i++) {
            struct native_stay *stay = &map->stays.items[i];
            stay->reach = reach = MAX(reach, stay->module->end);
            if (stay->gone_by == STILL_LOADED)
                stay->last_seen = report->began;
        }
        map->latest = *report;
    }
    drop_incoming(map);
    return taken;
}

/* ---- Lookups ---- */

static bool is_blind(const struct native_map *map, int64_t time)
{
    size_t low = 0, high = map->blind_spans.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (map->blind_spans.items[middle].to <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low < map->blind_spans.count && map->blind_spans.items[low].from <= time;
}

static size_t count_starting_by(const struct native_map *map, uint64_t address)
{
    size_t low = 0, high = map->stays.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (map->stays.items[middle].module->start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct native_place native_map_find(const struct native_map *map, uint64_t address, int64_t time, bool current)
{
    bool after_latest = time >= map->latest.ended;
    struct native_place place = {.uncertain = after_latest ? !current : time < map->horizon || is_blind(map, time)};
    bool contested = false;
    for (size_t i = count_starting_by(map, address); i-- > 0 && map->stays.items[i].reach > address;) {
        const struct native_stay *stay = &map->stays.items[i];
        if (address >= stay->module->end)
            continue;
        /* One that came after the first report has taken the place of an older form of itself. */
        if (stay->permanent && stay->absent_at == 0 && stay->gone_by == STILL_LOADED)
            return (struct native_place){stay->module, .permanent = true};
        if (time < stay->absent_at || time >= stay->gone_by)
            continue;
        bool witnessed = after_latest || (stay->first_seen <= time && time <= stay->last_seen);
        contested |= place.module && !native_modules_agree(place.module, stay->module);
        place.uncertain |= !witnessed;
        place.module = stay->module;
    }
    return contested ? (struct native_place){.uncertain = true} : place;
}

bool native_map_has_changed_file(const struct native_map *map)
{
    for (size_t i = 0; i < map->stays.count; i++) {
        const struct native_file *file = map->stays.items[i].module->file;
        if (map->stays.items[i].gone_by == STILL_LOADED && file &&
            !file_stamps_equal(file->stamp, file_stamp_of(file->fd)))
            return true;
    }
    return false;
}

void native_map_clear(struct native_map *map)
{
    drop_incoming(map);
    for (size_t i = 0; i < map->stays.count; i++)
        native_module_release(map->stays.items[i].module);
    free(map->stays.items);
    free(map->blind_spans.items);
    if (map->proc_folder > 0)
        close(map->proc_folder);
    *map = (struct native_map){0};
}

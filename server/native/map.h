/*
 * Which native module lay where in a process, and when. Nothing announces a dlopen, so this is pieced together from
 * reports, each a list of the mappings at one moment. The caller holds the state lock. All zeros is an empty map.
 */
#ifndef SERVER_NATIVE_MAP_H
#define SERVER_NATIVE_MAP_H

#include "proto/control.h"
#include "server/base/allocate.h"
#include "server/native/module.h"

struct process;

/* It was loaded between the first two times, and unloaded between the last two. */
struct native_stay {
    struct native_module *module;
    bool permanent;
    int64_t absent_at;
    int64_t first_seen;
    int64_t last_seen;
    int64_t gone_by; /* or STILL_LOADED */
    uint64_t reach;  /* the highest end among this stay and those before it */
};

struct native_span {
    int64_t from;
    int64_t to;
};

struct native_map {
    ARRAY_OF(struct native_stay) stays;       /* by start */
    ARRAY_OF(struct native_span) blind_spans; /* in which a module may have come and gone unseen; by time */
    int64_t horizon;                          /* modules that were gone by then may be forgotten */
    struct module_report latest;              /* `ended` is 0 before the first */

    /* The report that is arriving. */
    ARRAY_OF(struct native_stay) incoming;
    struct native_file *incoming_root;
    bool overflowed;

    /* Where reports come from; see server/processes/native_refresh.h. */
    bool (*ask)(struct process *process);
    void (*check)(struct process *process); /* a cheaper way to ask; may be NULL */
    int proc_folder;                        /* 0: none */
    uint32_t asked, answered, succeeded;
    bool ask_again;
    bool checking;
    int64_t progress_at; /* CLOCK_MONOTONIC */
};

struct native_place {
    struct native_module *module; /* NULL: none, or there is no telling which */
    bool permanent;
    bool uncertain;
};

/* A report is a beginning, its mappings and an end. The descriptors may be -1, and are closed. */
void native_map_begin_report(struct native_map *map, int root);
void native_map_add(struct native_map *map, const struct mapping *mapping, int fd);

/* Returns whether the report was taken. */
bool native_map_end_report(struct native_map *map, enum modules_outcome outcome, const struct module_report *report);

/* `current`: the latest report is known to hold for all later times that are asked about. */
struct native_place native_map_find(const struct native_map *map, uint64_t address, int64_t time, bool current);

/* Whether a file that is loaded has been touched or written to since the last report. */
bool native_map_has_changed_file(const struct native_map *map);

void native_map_clear(struct native_map *map);

#endif

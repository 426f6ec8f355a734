/* Putting code that the server learns of from outside into a process's map. The caller holds the state lock. */
#ifndef SERVER_ATTACH_RANGES_H
#define SERVER_ATTACH_RANGES_H

#include "server/processes/process.h"

enum outside_heap {
    HEAP_PERF_MAP,
    HEAP_JIT,
    HEAP_PRECOMPILED,
    HEAP_STUBS,
};

/* Times are CLOCK_MONOTONIC. */
struct outside_range {
    enum outside_heap heap;
    enum ringside_code_kind kind;
    struct span span;
    const struct code_description *description;
    uint32_t tid;
    int64_t time;
    bool was_there; /* it is older than anything that the server knows of the process */
};

/* To be freed. Each text must be within its limit. `options` may be NULL. */
struct code_description *ranges_describe(const char *name, const struct ringside_code_options *options);

/* If it `lags`, every lookup first asks the feed for a rundown. */
void ranges_add_heap(struct process *process, enum outside_heap heap, bool lags);

void ranges_load(struct process *process, const struct outside_range *range);
void ranges_unload(struct process *process, const struct code_range *range, uint32_t tid, int64_t time);
void ranges_unload_heap(struct process *process, enum outside_heap heap);

bool ranges_heap_is(const struct code_range *range, enum outside_heap heap);

/* Marks them all as seen, so that the end of an agent's rundown, which knows none of them, leaves them alone. */
void ranges_keep(struct process *process);

#endif

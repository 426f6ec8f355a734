/* Opening the perf events that sample a process's threads, and those that they start later. For the watch's thread. */
#ifndef PROTO_SAMPLING_PERF_EVENTS_H
#define PROTO_SAMPLING_PERF_EVENTS_H

#include "proto/sampling/thread_watch.h"

/* A sample has the pid and tid, CLOCK_MONOTONIC, the event's id, MACHINE_PERF_REGISTERS and the top of the stack. */
struct perf_opening {
    const struct perf_plan *plan;
    bool survives_exec;
    /* May be NULL. Called before each event is opened, and after it is closed again. */
    void (*lock)(void);
    void (*unlock)(void);
    /* Does not keep `fd`. Returns 0 or a negative errno; after -EAGAIN it is called again, a moment later. */
    int (*take)(struct perf_opening *opening, int fd, uint32_t processor);
};

/* Returns 0 or a negative errno; -E2BIG if it would take more events than the plan allows. */
int perf_events_open(struct thread_watch *watch, struct perf_opening *opening);

#endif

/* The perf events of one sampler, with a ring for each processor. For the sampler's own thread. */
#ifndef SERVER_SAMPLING_PERF_RINGS_H
#define SERVER_SAMPLING_PERF_RINGS_H

#include "proto/sampling/wire.h"
#include "proto/unwind/machine.h"
#include "server/base/allocate.h"

/* All zeros is none. */
struct perf_rings {
    struct perf_plan plan;
    struct perf_ring *rings;
    size_t ring_bytes; /* of the next to be mapped, and so of the smallest */
    ARRAY_OF(int) events;
    uint64_t lost_by_records, lost_by_events; /* two counts of the same losses, either of which may lag */
};

struct perf_sample {
    uint32_t pid;
    uint32_t tid;
    int64_t time; /* CLOCK_MONOTONIC */
    struct registers registers;
    const uint8_t *stack;
    size_t stack_size;
};

/* Makes the plan, within what is left of the server's descriptors. */
void perf_rings_open(struct perf_rings *rings, uint32_t frequency);

/* `fd` is untrusted, and stays the caller's. Returns 0 or a negative errno. */
int perf_rings_add(struct perf_rings *rings, int fd, uint32_t processor);

/* The sample is lent. */
void perf_rings_read(struct perf_rings *rings, void (*take)(void *context, const struct perf_sample *sample),
                     void *context);

uint64_t perf_rings_lost(const struct perf_rings *rings);

/* Whether a ring was full at its last sample, on a kernel that counts losses only with the next one. */
bool perf_rings_may_hide_losses(const struct perf_rings *rings);

/* How long the rings may go unread. */
int64_t perf_rings_patience(const struct perf_rings *rings);

/* Ends the events. More may be added after it. */
void perf_rings_close(struct perf_rings *rings);

#endif

/* Appending to the ring of one sampler. Any number of threads and signal handlers may write at once. */
#ifndef AGENT_SAMPLING_RING_H
#define AGENT_SAMPLING_RING_H

#include "proto/sampling/wire.h"

/* All zeros is a closed ring. It lives for good, since a signal may come long after its timer has gone. */
struct ring {
    struct sampling_memory *memory;
    uint64_t written; /* in private memory, where no server can change it */
    int64_t period;
    uint32_t is_open;
    uint32_t writers;
};

/* For the sampler's own thread. Returns 0 or a negative errno. */
int ring_open(struct ring *ring, int memfd, int64_t period);

/* Waits for the writers, tells the server that no more will come, and unmaps the memory. */
void ring_close(struct ring *ring);

/* A signal handler writes between these two, if the first is true. */
bool ring_enter(struct ring *ring);
void ring_leave(struct ring *ring);

/* False if there is no room. */
bool ring_write(struct ring *ring, const struct sample_record *record, const void *payload);
void ring_count_loss(struct ring *ring);

#endif

/*
 * Sending the server every heap and range. It goes in short steps, in line with the live changes, so it never holds up
 * a compiler and the server can always tell which of two reports is the newer. The caller holds no code lock.
 */
#ifndef AGENT_CODE_RUNDOWN_H
#define AGENT_CODE_RUNDOWN_H

#include "proto/basics.h"

/* All zeros is idle. */
struct rundown {
    int phase;
    uint64_t next; /* the heap id or address to go on from */
    uint32_t serial;
};

enum rundown_status {
    RUNDOWN_IDLE,
    RUNDOWN_MORE,
    RUNDOWN_NO_ROOM, /* try again when the server has read some */
};

/* One that is under way starts again. */
void rundown_request(struct rundown *rundown, uint32_t serial);

/* Only the agent's own thread, holding no lock, `may_enumerate`. Another caller gets no further than that. */
enum rundown_status rundown_step(struct rundown *rundown, bool may_enumerate);

#endif

/* Taking what an agent has written, checking it, and passing it to the intake. The caller holds the state lock. */
#ifndef SERVER_AGENTS_DELIVERY_H
#define SERVER_AGENTS_DELIVERY_H

#include "proto/control.h"
#include "server/agents/annex_reader.h"
#include "server/agents/begun_spans.h"
#include "server/agents/chunk_reader.h"
#include "server/base/buffer.h"
#include "server/base/clock.h"
#include "server/processes/process.h"

struct delivery {
    struct process *process;
    struct chunk_reader reader;
    const char *fault; /* once set, nothing more is read */

    enum counter_kind counter_kind;
    int64_t clock_offset;
    struct clock_line clock; /* as of this pass */
    int64_t wall_offset;
    struct event_batch *batch; /* only during a pass */
    int64_t last_pass_at;      /* CLOCK_MONOTONIC */
    uint64_t last_pass_ticks;

    uint32_t schema_bytes; /* read so far */
    struct annex_reader annex;
    struct begun_spans *begun_spans;
    int64_t last_span_time;

    /* Unless the agent kept its rules, what is older than its hello was written for another server. */
    bool sorting_orphans;
    bool losses_are_orphans;
    uint64_t hello_ticks;

    uint64_t code_changes_lost;
    uint64_t lost_at_rundown; /* its value when the running rundown began */
    bool saw_rundown;
    struct buffer description; /* a private copy */
};

/* Maps the memory and takes the agent's clock. Returns NULL, or what is wrong. Set `process` next. */
const char *delivery_open(struct delivery *delivery, int memfd, const struct hello *hello);
void delivery_close(struct delivery *delivery);

/* Returns whether there was anything. `last`: the writers are gone. */
bool delivery_pass(struct delivery *delivery, bool last);

/* While the coarse clock is stopped, writers read the counter themselves. Advancing it starts it again. */
void delivery_advance_coarse_clock(struct delivery *delivery);
void delivery_stop_coarse_clock(struct delivery *delivery);

/* Only the threads' names, which a pass reads too. */
void delivery_read_names(struct delivery *delivery, bool last);

#endif

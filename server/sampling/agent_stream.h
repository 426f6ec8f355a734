/* The server's side of proto/sampling/wire.h. All that the agent gives is untrusted. For a sampler's own thread. */
#ifndef SERVER_SAMPLING_AGENT_STREAM_H
#define SERVER_SAMPLING_AGENT_STREAM_H

#include "server/processes/process.h"
#include "server/sampling/ledger.h"
#include "server/sampling/perf_rings.h"

/* All zeros is none. */
struct agent_stream {
    struct sampling_memory *memory;
    uint64_t read;
    int64_t clock_offset;
    enum mechanism mechanism;
    char reason[sizeof(((struct sampling_notice *)0)->reason)]; /* why it has no mechanism, or did not start */
};

/*
 * Without the state lock. Asks the agent to sample, and waits for its answer or for `wake_fd` to be readable. Its perf
 * events, if it opens any, go into `rings`.
 */
bool agent_stream_open(struct agent_stream *stream, struct process *process, struct perf_rings *rings, bool is_wall,
                       int wake_fd);

/* Also renews the agent's lease. False if the ring is corrupt. */
bool agent_stream_read(struct agent_stream *stream, struct ledger *ledger);

void agent_stream_stop(struct agent_stream *stream);
bool agent_stream_is_done(const struct agent_stream *stream);
void agent_stream_close(struct agent_stream *stream);

#endif

/* One EventPipe session, read through the relay. For the loop's thread, with the state lock; so are the callbacks. */
#ifndef SERVER_ATTACH_DOTNET_STREAM_H
#define SERVER_ATTACH_DOTNET_STREAM_H

#include "server/attach/dotnet/commands.h"
#include "server/attach/dotnet/nettrace.h"
#include "server/base/loop.h"

struct dotnet_stream {
    enum {
        STREAM_STARTING,
        STREAM_RUNNING,
        STREAM_STOPPING,
        STREAM_COMPLETE, /* it was stopped, or the runtime has shut down */
        STREAM_BROKEN,
    } state;
    const char *fault; /* why it is broken */
    uint64_t session;  /* 0 unless the runtime has accepted it */

    const struct dotnet_port *port;
    uv_async_t *signal;
    int64_t wall_offset; /* as of its start, like the time of day in its header */
    int socket;
    uv_poll_t *poll;
    uint8_t reply[DOTNET_REPLY_BYTES];
    size_t reply_bytes;
    struct nettrace parser;
};

/* It may be broken from the start. `signal` is sent whenever something has come. */
struct dotnet_stream *dotnet_stream_start(const struct dotnet_port *port,
                                          const struct dotnet_subscription *subscription,
                                          struct nettrace_listener listener, uv_async_t *signal);

/* If it is running, has the runtime write all that it holds, and end the stream. */
void dotnet_stream_stop(struct dotnet_stream *stream);

/* Also ends its session. Sets the pointer to NULL, which it may be already. */
void dotnet_stream_destroy(struct dotnet_stream **stream);

/* What to add to its events' times for the server's CLOCK_MONOTONIC: 0, but for another time namespace. */
int64_t dotnet_stream_clock_offset(const struct dotnet_stream *stream);

/* NULL is over too. */
static inline bool dotnet_stream_is_over(const struct dotnet_stream *stream)
{
    return !stream || stream->state >= STREAM_COMPLETE;
}

#endif

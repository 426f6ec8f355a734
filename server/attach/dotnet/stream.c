#include "server/attach/dotnet/stream.h"

#include <errno.h>
#include <unistd.h>

#include "server/attach/dotnet/relay.h"
#include "server/base/allocate.h"
#include "server/base/clock.h"
#include "server/base/state_lock.h"

#define BYTES_PER_TURN (128 * KIB)

/* The header's two clocks are not read at quite the same moment. */
#define SAME_CLOCK (500 * MILLISECOND)

static void end(struct dotnet_stream *stream, const char *fault)
{
    stream->state = fault ? STREAM_BROKEN : STREAM_COMPLETE;
    stream->fault = fault;
    loop_discard(stream->poll);
    stream->poll = NULL;
    if (stream->socket >= 0)
        close(stream->socket);
    stream->socket = -1;
    uv_async_send(stream->signal);
}

static void take(struct dotnet_stream *stream, const uint8_t *bytes, size_t size)
{
    if (stream->state == STREAM_STARTING) {
        size_t part = MIN(size, DOTNET_REPLY_BYTES - stream->reply_bytes);
        memcpy(stream->reply + stream->reply_bytes, bytes, part);
        stream->reply_bytes += part;
        if (stream->reply_bytes < DOTNET_REPLY_BYTES)
            return;
        bytes += part;
        size -= part;
        stream->session = dotnet_reply_session(stream->reply);
        stream->state = STREAM_RUNNING;
    }
    if (!stream->session)
        end(stream, "the runtime's reply makes no sense");
    else if (!nettrace_feed(&stream->parser, bytes, size))
        end(stream, stream->parser.fault);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    static uint8_t bytes[BYTES_PER_TURN];
    struct dotnet_stream *stream = poll->data;
    ssize_t size = read(stream->socket, bytes, sizeof bytes);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    WITH_STATE_LOCK;
    if (size > 0)
        take(stream, bytes, (size_t)size);
    else if (stream->state == STREAM_STARTING)
        end(stream, "the runtime refused: it has too many sessions, is shutting down, or is too old");
    else
        end(stream,
            stream->parser.ended ? NULL : "its stream was cut short, as when it is killed or the server stalls");
    uv_async_send(stream->signal);
}

struct dotnet_stream *dotnet_stream_start(const struct dotnet_port *port,
                                          const struct dotnet_subscription *subscription,
                                          struct nettrace_listener listener, uv_async_t *signal)
{
    struct dotnet_stream *stream = allocate(sizeof *stream);
    int connection = dotnet_start_tracing(port, subscription);
    *stream = (struct dotnet_stream){
        .port = port,
        .signal = signal,
        .wall_offset = clock_wall_offset(),
        .socket = connection < 0 ? -1 : relay_connection(port, connection),
        .parser.listener = listener,
    };
    if (stream->socket >= 0)
        stream->poll = loop_watch_fd(stream->socket, UV_READABLE, on_readable, stream);
    if (!stream->poll)
        end(stream, strerror(errno));
    return stream;
}

void dotnet_stream_stop(struct dotnet_stream *stream)
{
    if (stream->state != STREAM_RUNNING)
        return;
    /* If that fails, the runtime is on its way out, and so is the stream. */
    dotnet_stop_tracing(stream->port, stream->session);
    stream->state = STREAM_STOPPING;
}

void dotnet_stream_destroy(struct dotnet_stream **stream)
{
    if (!*stream)
        return;
    loop_discard((*stream)->poll);
    if ((*stream)->socket >= 0)
        close((*stream)->socket);
    nettrace_clear(&(*stream)->parser);
    free(*stream);
    *stream = NULL;
}

int64_t dotnet_stream_clock_offset(const struct dotnet_stream *stream)
{
    int64_t offset = stream->parser.sync_wall - stream->wall_offset - stream->parser.sync_time;
    return llabs(offset) < SAME_CLOCK ? 0 : offset;
}

/* The relay process. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/packet.h"
#include "server/attach/dotnet/relay.h"
#include "server/base/allocate.h"
#include "server/base/buffer.h"
#include "server/base/limits.h"

#define READ_BYTES (256 * KIB)

struct channel {
    int runtime; /* -1 after its end */
    int server;  /* -1 once it has left, or was given up on */
    struct dotnet_port port;
    uint8_t reply[DOTNET_REPLY_BYTES];
    size_t reply_bytes;
    struct buffer backlog;
    size_t sent; /* of the backlog */
    int64_t progress_at;
};

static ARRAY_OF(struct channel) channels;

static size_t unsent(const struct channel *channel)
{
    return channel->backlog.length - channel->sent;
}

static bool is_full(const struct channel *channel)
{
    return unsent(channel) >= LIMIT_DOTNET_RELAY_BYTES;
}

static void close_end(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static void receive(struct channel *channel)
{
    if (unsent(channel) == 0)
        channel->progress_at = time_now(CLOCK_MONOTONIC);
    char *place = buffer_reserve(&channel->backlog, READ_BYTES);
    ssize_t size = read(channel->runtime, place, READ_BYTES);
    if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR))
        close_end(&channel->runtime);
    for (ssize_t i = 0; i < size && channel->reply_bytes < DOTNET_REPLY_BYTES; i++)
        channel->reply[channel->reply_bytes++] = (uint8_t)place[i];
    channel->backlog.length += (size_t)MAX(size, 0);
}

static void pass_on(struct channel *channel)
{
    struct buffer *backlog = &channel->backlog;
    ssize_t size = send(channel->server, backlog->bytes + channel->sent, unsent(channel), MSG_NOSIGNAL);
    if (size <= 0)
        return;
    channel->sent += (size_t)size;
    channel->progress_at = time_now(CLOCK_MONOTONIC);
    if (channel->sent < unsent(channel))
        return;
    backlog->length = unsent(channel);
    memmove(backlog->bytes, backlog->bytes + channel->sent, backlog->length);
    channel->sent = 0;
    if (backlog->length == 0 && backlog->capacity > 4 * READ_BYTES) {
        free(backlog->bytes);
        *backlog = (struct buffer){0};
    }
}

static void end_session(struct channel *channel)
{
    uint64_t session = dotnet_reply_session(channel->reply);
    if (session)
        dotnet_stop_tracing(&channel->port, session);
    close_end(&channel->runtime);
}

/* Returns whether there is more to do. */
static bool serve(struct channel *channel, short runtime_events, short server_events)
{
    if (runtime_events)
        receive(channel);
    if (server_events & (POLLHUP | POLLERR))
        close_end(&channel->server);
    if (channel->server >= 0 && unsent(channel) > 0)
        pass_on(channel);
    /* The server still gets the backlog, and then finds that the stream is cut short. */
    bool stalled = is_full(channel) && time_now(CLOCK_MONOTONIC) - channel->progress_at > LIMIT_AGENT_WAIT;
    if (channel->runtime >= 0 && channel->reply_bytes == DOTNET_REPLY_BYTES && (stalled || channel->server < 0))
        end_session(channel);
    if (channel->runtime >= 0 || (channel->server >= 0 && unsent(channel) > 0))
        return true;
    close_end(&channel->server);
    close(channel->port.file);
    buffer_free(&channel->backlog);
    return false;
}

/* False once the server has gone. */
static bool take_channel(void)
{
    pid_t pid;
    struct descriptors given;
    ssize_t size = packet_receive(STDIN_FILENO, &pid, sizeof pid, &given, MSG_DONTWAIT);
    if (size == sizeof pid && given.count == RELAY_DESCRIPTORS)
        ARRAY_APPEND(&channels, ((struct channel){.runtime = given.fds[RELAY_RUNTIME],
                                                  .server = given.fds[RELAY_SERVER],
                                                  .port = {given.fds[RELAY_PORT], pid}}));
    else
        descriptors_close(&given);
    return size > 0 || size == -EAGAIN || size == -EINTR;
}

/* Returns whether the server is still there. */
static bool take_turn(bool has_server)
{
    size_t count = channels.count;
    AUTO_FREE struct pollfd *waits = allocate((2 * count + 1) * sizeof *waits);
    bool must_wake = !has_server;
    for (size_t i = 0; i < count; i++) {
        const struct channel *channel = &channels.items[i];
        waits[2 * i] = (struct pollfd){is_full(channel) ? -1 : channel->runtime, POLLIN, 0};
        waits[2 * i + 1] = (struct pollfd){channel->server, unsent(channel) > 0 ? POLLOUT : 0, 0};
        must_wake |= is_full(channel) && channel->runtime >= 0;
    }
    waits[2 * count] = (struct pollfd){has_server ? STDIN_FILENO : -1, POLLIN, 0};
    poll(waits, 2 * count + 1, must_wake ? 100 : -1);
    channels.count = 0;
    for (size_t i = 0; i < count; i++)
        if (serve(&channels.items[i], waits[2 * i].revents, waits[2 * i + 1].revents))
            channels.items[channels.count++] = channels.items[i];
    return has_server && (!waits[2 * count].revents || take_channel());
}

int relay_main(void)
{
    prctl(PR_SET_NAME, RELAY_COMMAND);
    /* A service manager signals the server's children too, and this one has yet to clean up after the server. */
    signal(SIGTERM, SIG_IGN);
    while (take_turn(true))
        continue;
    for (int64_t deadline = time_now(CLOCK_MONOTONIC) + LIMIT_SHUTDOWN_WAIT;
         channels.count > 0 && time_now(CLOCK_MONOTONIC) < deadline;)
        take_turn(false);
    return EXIT_SUCCESS;
}

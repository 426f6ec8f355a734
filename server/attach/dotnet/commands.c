#include "server/attach/dotnet/commands.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/socket_path.h"
#include "proto/utf8.h"
#include "server/base/buffer.h"
#include "server/base/limits.h"
#include "server/processes/target.h"

#define MAGIC "DOTNET_IPC_V1"
#define HEADER_BYTES 20
#define FORMAT_NETTRACE 1
#define PERF_MAP_ONLY 3

/* The command set is in the low byte. */
enum command {
    STOP_TRACING = 0x0102,
    COLLECT_TRACING_3 = 0x0402,
    ENABLE_PERF_MAP = 0x0504,
    REPLY_OK = 0x00ff,
};

static void append_number(struct buffer *message, uint64_t value, size_t size)
{
    buffer_append(message, &value, size);
}

/* A count of UTF-16 units, and those units, with a NUL. */
static void append_text(struct buffer *message, const char *text)
{
    size_t count_offset = message->length;
    append_number(message, 0, 4);
    for (const uint8_t *at = (const uint8_t *)text; *at;) {
        bool valid = true;
        size_t length = *at < 0x80 ? 1 : utf8_sequence(at, strlen((const char *)at), &valid);
        uint32_t character = !valid ? 0xfffd : length == 1 ? *at : *at & (0x7fU >> length);
        for (size_t i = 1; valid && i < length; i++)
            character = character << 6 | (at[i] & 0x3f);
        if (character > 0xffff)
            append_number(message, 0xd800 | (character - 0x10000) >> 10, 2);
        append_number(message, character > 0xffff ? 0xdc00 | (character & 0x3ff) : character, 2);
        at += length;
    }
    append_number(message, 0, 2);
    put_number((uint8_t *)message->bytes + count_offset, (message->length - count_offset - 4) / 2, 4);
}

static bool connect_to(int fd, const struct dotnet_port *port)
{
    struct sockaddr_un address;
    struct ucred peer;
    socklen_t size = sizeof peer;
    socket_address_of(descriptor_path(port->file).text, &address);
    if (connect(fd, (const void *)&address, sizeof address) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return false;
    errno = EPERM;
    return peer.pid == port->pid;
}

/* A new connection has room for the largest command, so the runtime never waits for the rest of one. */
static int send_command(const struct dotnet_port *port, enum command command, const void *payload, size_t size)
{
    AUTO_BUFFER message = {0};
    buffer_append(&message, MAGIC, sizeof MAGIC);
    append_number(&message, HEADER_BYTES + size, 2);
    append_number(&message, command, 4);
    buffer_append(&message, payload, size);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 ||
        (connect_to(fd, port) && send(fd, message.bytes, message.length, MSG_NOSIGNAL) == (ssize_t)message.length))
        return fd;
    int code = errno;
    close(fd);
    errno = code;
    return -1;
}

static bool send_and_leave(const struct dotnet_port *port, enum command command, uint64_t argument, size_t size)
{
    int fd = send_command(port, command, &argument, size);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

_Static_assert((LIMIT_SESSION_PROVIDERS + 1) * (2 * RINGSIDE_MAX_NAME + 64) < UINT16_MAX,
               "a command's size has 16 bits");

int dotnet_start_tracing(const struct dotnet_port *port, const struct dotnet_subscription *subscription)
{
    AUTO_BUFFER payload = {0};
    append_number(&payload, LIMIT_DOTNET_BUFFER_BYTES / MIB, 4);
    append_number(&payload, FORMAT_NETTRACE, 4);
    append_number(&payload, subscription->rundown, 1);
    append_number(&payload, false, 1); /* no stacks */
    append_number(&payload, subscription->provider_count, 4);
    for (size_t i = 0; i < subscription->provider_count; i++) {
        append_number(&payload, subscription->providers[i].keywords, 8);
        append_number(&payload, subscription->providers[i].level, 4);
        append_text(&payload, subscription->providers[i].provider);
        append_number(&payload, 0, 4); /* no arguments */
    }
    return send_command(port, COLLECT_TRACING_3, payload.bytes, payload.length);
}

uint64_t dotnet_reply_session(const uint8_t reply[DOTNET_REPLY_BYTES])
{
    struct byte_reader reader = byte_reader_of(reply + sizeof MAGIC, DOTNET_REPLY_BYTES - sizeof MAGIC);
    bool accepted = memcmp(reply, MAGIC, sizeof MAGIC) == 0 && read_number(&reader, 2) == DOTNET_REPLY_BYTES &&
                    (uint16_t)read_number(&reader, 4) == REPLY_OK;
    return accepted ? read_number(&reader, 8) : 0;
}

bool dotnet_stop_tracing(const struct dotnet_port *port, uint64_t session)
{
    return send_and_leave(port, STOP_TRACING, session, 8);
}

bool dotnet_enable_perf_map(const struct dotnet_port *port)
{
    return send_and_leave(port, ENABLE_PERF_MAP, PERF_MAP_ONLY, 4);
}

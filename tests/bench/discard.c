/*
 * `discard http|websocket PORT PATH CLIENTS`: reads one stream from a server on loopback over that many connections,
 * and throws it away. Prints a line once all have their reply's head, and at the end the fewest bytes that any got.
 */
#include <arpa/inet.h>
#include <err.h>
#include <poll.h>
#include <unistd.h>

#include "proto/basics.h"
#include "tests/bench/measure.h"

#define MAX_CLIENTS 1000
#define UPGRADE                                                                                     \
    "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: " \
    "AAAAAAAAAAAAAAAAAAAAAA==\r\n"

static struct pollfd sockets[MAX_CLIENTS];
static struct client {
    size_t bytes;
    char last[8];
} clients[MAX_CLIENTS];

static int ask(const char *port, const char *path, bool as_websocket)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)strtol(port, NULL, 10))};
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (const void *)&address, sizeof address) < 0)
        err(1, "cannot connect");
    dprintf(fd, "GET %s HTTP/1.1\r\nHost: 127.0.0.1:%s\r\nAuthorization: Bearer %s\r\n%s\r\n", path, port,
            getenv("RINGSIDE_TOKEN"), as_websocket ? UPGRADE : "");
    return fd;
}

/* Returns whether the stream has ended, with a close frame or the last chunk. No line of JSON holds either. */
static bool receive(int fd, struct client *client, bool as_websocket)
{
    static char space[sizeof client->last + 256 * KIB];
    char *bytes = mempcpy(space, client->last, sizeof client->last);
    ssize_t size = read(fd, bytes, sizeof space - sizeof client->last);
    if (size <= 0)
        errx(1, "a stream was cut off");
    if (client->bytes == 0 && memcmp(bytes, as_websocket ? "HTTP/1.1 101" : "HTTP/1.1 200", 12) != 0)
        errx(1, "the server answered %.*s", (int)MIN(size, 1000), bytes);
    client->bytes += (size_t)size;
    memcpy(client->last, space + size, sizeof client->last);
    const char *end = as_websocket ? "\x88\x02\x03\xe8" : "\r\n0\r\n\r\n";
    return memcmp(bytes + size - strlen(end), end, strlen(end)) == 0;
}

int main(int count, char **words)
{
    size_t total = count == 5 ? strtoul(words[4], NULL, 10) : 0, least = SIZE_MAX;
    if (total < 1 || total > MAX_CLIENTS)
        errx(64, "usage: discard http|websocket PORT PATH CLIENTS");
    bool as_websocket = strcmp(words[1], "websocket") == 0;
    int64_t began = clock_ns(CLOCK_MONOTONIC);
    for (size_t i = 0; i < total; i++)
        sockets[i] = (struct pollfd){.fd = ask(words[2], words[3], as_websocket), .events = POLLIN};
    for (size_t answered = 0, ended = 0; ended < total;) {
        if (poll(sockets, total, 60000) <= 0)
            errx(1, "the server is silent");
        for (size_t i = 0; i < total; i++) {
            if (!sockets[i].revents)
                continue;
            if (clients[i].bytes == 0 && ++answered == total)
                dprintf(STDOUT_FILENO, "{}\n");
            if (!receive(sockets[i].fd, &clients[i], as_websocket))
                continue;
            least = MIN(least, clients[i].bytes);
            close(sockets[i].fd);
            sockets[i].fd = -1;
            ended++;
        }
    }
    printf("{\"bytes\":%zu,\"wall_ns\":%lld}\n", least, (long long)(clock_ns(CLOCK_MONOTONIC) - began));
}

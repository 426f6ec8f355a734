#include "server/http/listen.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "server/base/allocate.h"
#include "server/base/files.h"
#include "server/base/limits.h"
#include "server/base/parse.h"
#include "server/http/access.h"

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

static int listen_on(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -errno;
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    /* Connections inherit these. They end a stream whose client vanished without a word. */
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, LIMIT_IDLE_CONNECTION / SECOND);
    set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, LIMIT_STALLED_CLIENT / MILLISECOND);
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    if (bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    int error = -errno;
    close(fd);
    return error;
}

static void describe(struct http_listener *listener)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    char host[INET6_ADDRSTRLEN + 16] = "", port[8] = "0";
    if (getsockname(listener->fd, (void *)&address, &size) == 0)
        getnameinfo((void *)&address, size, host, sizeof host, port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    listener->on_loopback = host_is_loopback(host);
    listener->port = (unsigned)strtoul(port, NULL, 10);
    snprintf(listener->url, sizeof listener->url, strchr(host, ':') ? "%s://[%s]:%s" : "%s://%s:%s",
             listener->has_tls ? "https" : "http", host, port);
}

bool http_address_is_unix(const char *address)
{
    return strncasecmp(address, "unix:", 5) == 0 && address[5];
}

/* NULL on error. */
static char *host_of(const char *address, struct error *error)
{
    const char *colon = strrchr(address, ':');
    uint64_t port;
    if (!colon || colon == address || !parse_unsigned(colon + 1, &port) || port > UINT16_MAX) {
        error_set(error, ERROR_INVALID, "--listen: \"%.100s\" is not HOST:PORT or unix:PATH", address);
        return NULL;
    }
    bool bracketed = address[0] == '[' && colon[-1] == ']';
    return format_string("%.*s", (int)(colon - address) - 2 * bracketed, address + bracketed);
}

bool http_check_address(const char *address, bool *is_local, struct error *error)
{
    AUTO_FREE char *host = http_address_is_unix(address) ? copy_string("localhost") : host_of(address, error);
    *is_local = host && host_is_loopback(host);
    return host != NULL;
}

bool http_listen(struct http_listener *listener, const char *address, bool has_tls, struct error *error)
{
    *listener = (struct http_listener){.has_tls = has_tls};
    if (http_address_is_unix(address)) {
        listener->unix_path = address + 5;
        snprintf(listener->url, sizeof listener->url, "unix:%s", listener->unix_path);
        listener->fd = files_listen(listener->unix_path, SOCK_STREAM, 0660, error);
        return listener->fd >= 0;
    }
    AUTO_FREE char *host = host_of(address, error);
    if (!host)
        return false;

    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int failure = getaddrinfo(host, strrchr(address, ':') + 1, &hints, &found);
    if (failure)
        return fail(error, ERROR_SYSTEM, "cannot listen on %.100s: %s", address, gai_strerror(failure));
    listener->fd = listen_on(found);
    freeaddrinfo(found);
    if (listener->fd < 0)
        return fail(error, ERROR_SYSTEM, "cannot listen on %.100s: %s%s", address, strerror(-listener->fd),
                    listener->fd == -EADDRINUSE ? "; give another --listen, or port 0 for any free one" : "");
    describe(listener);
    return true;
}

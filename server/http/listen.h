/* The socket that clients connect to. */
#ifndef SERVER_HTTP_LISTEN_H
#define SERVER_HTTP_LISTEN_H

#include "server/base/error.h"

#define DEFAULT_LISTEN "127.0.0.1:7464"

struct http_listener {
    int fd;
    bool on_loopback;
    unsigned port;         /* 0 for a Unix socket */
    const char *unix_path; /* else NULL */
    char url[160];         /* "http://HOST:PORT", or "unix:PATH" */
};

/* `address` is HOST:PORT, [HOST]:PORT or unix:PATH, and must outlive the listener. */
bool http_listen(struct http_listener *listener, const char *address, struct error *error);

#endif

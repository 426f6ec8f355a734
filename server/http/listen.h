/* The socket that clients connect to. */
#ifndef SERVER_HTTP_LISTEN_H
#define SERVER_HTTP_LISTEN_H

#include "server/base/error.h"

struct http_listener {
    int fd;
    bool on_loopback;
    bool has_tls;
    unsigned port;         /* 0 for a Unix socket */
    const char *unix_path; /* else NULL */
    char url[160];         /* "http://HOST:PORT", the same with https, or "unix:PATH" */
};

/* `address` is HOST:PORT, [HOST]:PORT or unix:PATH, and must outlive the listener. */
bool http_listen(struct http_listener *listener, const char *address, bool has_tls, struct error *error);

bool http_address_is_unix(const char *address);

/* Only its form, with no look-up. `is_local`: it is a Unix socket, or plainly loopback. */
bool http_check_address(const char *address, bool *is_local, struct error *error);

#endif

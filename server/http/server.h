/* libmicrohttpd on the server's loop, and a request's way from its first byte to its handler. For the loop's thread. */
#ifndef SERVER_HTTP_SERVER_H
#define SERVER_HTTP_SERVER_H

#include "server/http/listen.h"

/* Takes the listening socket. */
bool http_server_start(const struct http_listener *listener, struct error *error);

/* Has libmicrohttpd run in the loop's next turn. */
void http_server_wake(void);

/* Whether some request is open, or some reply is still on its way. */
bool http_server_is_busy(void);

/* Of HTTP and WebSocket clients. */
unsigned http_server_connections(void);

/* From now on, new requests get a 503. */
void http_server_refuse_new(void);

/* Cuts off the clients that are left. Call it from outside the loop. */
void http_server_stop(void);

#endif

/* libmicrohttpd on the server's loop, and a request's way from its first byte to its handler. For the loop's thread. */
#ifndef SERVER_HTTP_SERVER_H
#define SERVER_HTTP_SERVER_H

#include "server/base/error.h"

/* Takes the listening socket. */
bool http_server_start(int listener, struct error *error);

/* Has libmicrohttpd run in the loop's next turn. */
void http_server_wake(void);

/* From now on, new requests get a 503. */
void http_server_refuse_new(void);

/* Cuts off the clients that are left. Call it from outside the loop. */
void http_server_stop(void);

#endif

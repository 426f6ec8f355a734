/*
 * TLS in front of the HTTP server. After its handshake, each client is joined to one end of a socket pair, and the
 * other end is served as any plain connection is, WebSockets too. libmicrohttpd's own TLS would spin on a handshake
 * that is pending, and could not hand a connection to libwebsockets. For the loop's thread.
 */
#ifndef SERVER_TLS_FRONT_H
#define SERVER_TLS_FRONT_H

#include <sys/socket.h>

#include "proto/basics.h"

/* Takes the socket and `subject`, which may be NULL. */
typedef void tls_adopter(int socket, const struct sockaddr *peer, socklen_t peer_size, char *subject);

/* Takes the listening socket. The credentials must have been loaded. */
void tls_front_open(int socket, tls_adopter *adopter);

/* Whether some reply has yet to reach its client's socket. */
bool tls_front_is_sending(void);

/* Cuts off the clients that are left. It does nothing unless the front is open. */
void tls_front_close(void);

#endif

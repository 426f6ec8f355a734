/*
 * Streams over WebSocket. libmicrohttpd parses and authenticates the request; then libwebsockets gets a copy of the
 * socket, and the request stays suspended until that is closed. For the loop's thread.
 */
#ifndef SERVER_HTTP_WEBSOCKET_H
#define SERVER_HTTP_WEBSOCKET_H

#include "server/http/request.h"

bool websocket_open(struct error *error);

/* Closes every WebSocket. */
void websocket_close(void);

/* If the request asks for a WebSocket, checks its handshake and sets `wants_websocket`. False if it has replied. */
bool websocket_check_request(struct request *request);

/* From libmicrohttpd's handler. */
void websocket_take_over(struct request *request);

#endif

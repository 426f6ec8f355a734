/* What the server keeps for a client's connection: its place under the limit, its time and its end. For the loop's
 * thread. */
#ifndef SERVER_HTTP_CONNECTION_H
#define SERVER_HTTP_CONNECTION_H

#include "server/http/request.h"

/* `subject` is that of its client's certificate, or NULL, and is taken over. Returns the library's socket context. */
struct connection *connection_open(struct MHD_Connection *handle, char *subject);
void connection_close(struct connection *connection);

const char *connection_subject(const struct request *request);

/* Whether it is within the limit on connections. One that came too soon gets a place if there is one by now. */
bool connection_has_place(const struct request *request);

/* A request must arrive in time, and what has come of its body adds to that time. */
void connection_note_head(struct request *request);
void connection_note_arrival(const struct request *request);
void connection_await_next(const struct request *request);

/* From now on the request is abandoned if its client hangs up. */
void connection_note_suspension(struct request *request);

#endif

/*
 * Requests whose work is too slow for the loop's thread. These calls are for that thread. What they are given runs on a
 * worker, with no lock, and of the request may use only `state`, `error`, and what `session` and `process` allow any
 * thread. The request outlives its work even if the client leaves, and `release_state` is called on the loop's thread.
 */
#ifndef SERVER_HTTP_WORK_H
#define SERVER_HTTP_WORK_H

#include "server/http/request.h"

/*
 * Runs `work` on a worker, and then `then` on the loop's thread, unless the client has left. `then` replies, waits, or
 * calls this again; there are few workers, so work that may take seconds is best cut into such turns. Past
 * LIMIT_WORKING_REQUESTS it replies 429 instead, unless the route samples a host.
 */
void request_work(struct request *request, request_step *work, request_step *then);

enum production {
    PRODUCTION_MORE,
    PRODUCTION_DONE,
    PRODUCTION_FAILED, /* `request->error` says why */
};

/* On a worker: appends the next part of the body, some hundred KiB at most. It may append nothing. */
typedef enum production body_producer(struct request *request, struct buffer *body);

/*
 * Replies 200 with a body that is produced only as fast as the client reads it. A failure in the first part is answered
 * as a problem; a later one cuts the connection, so that the client sees that the body is not whole. `file_name`, which
 * is copied and must be the server's own text, makes it a download; it may be NULL.
 */
void reply_produced(struct request *request, const char *media_type, const char *file_name, body_producer *produce);

/* For request.c: whether the request may be freed now. If not, request_destroy is called again when its work ends. */
bool request_end_work(struct request *request);

#endif

/* One HTTP request, as a route's handler sees it. For the loop's thread. Handlers begin with no lock held. */
#ifndef SERVER_HTTP_REQUEST_H
#define SERVER_HTTP_REQUEST_H

#include <microhttpd.h>

#include "server/http/tokens.h"
#include "server/processes/code_refresh.h"
#include "server/sessions/stream.h"

#define MAX_PATH_PARAMETERS 2

struct request;
typedef void request_step(struct request *request);

struct query_pair {
    char *name;
    char *value;
};

struct request {
    LIST_ENTRY(request) entry;
    struct MHD_Connection *connection;
    int64_t began; /* CLOCK_MONOTONIC */
    const struct route *route;
    struct token token; /* its role is TOKEN_NONE until the token has been checked */
    bool is_withdrawn;
    bool is_audited;
    char *parameters[MAX_PATH_PARAMETERS]; /* what stood for the braces in the route's path, decoded */
    ARRAY_OF(struct query_pair) query;
    struct buffer body;
    uint64_t body_bytes; /* received, kept or not */
    bool wants_websocket;
    struct error error; /* for handlers to fill and pass to reply_error */

    /* What a handler keeps between its steps. All of it is released with the request. */
    struct process *process;
    struct session *session;
    struct code_refresh refresh;
    struct event_stream *stream;
    void *state;
    void (*release_state)(void *state); /* NULL: free */

    enum {
        REQUEST_RECEIVING,
        REQUEST_WAITING,
        REQUEST_WORKING,
        REQUEST_ANSWERED, /* `response` is ready, or is being sent */
        REQUEST_UPGRADING,
        REQUEST_UPGRADED,
        REQUEST_ABANDONED, /* the connection is to be closed */
    } phase;
    request_step *step;
    request_step *next_step;
    unsigned status;
    struct MHD_Response *response;
    bool reply_was_refused;    /* `response` is a refusal, in place of what the handler gave */
    struct request_work *work; /* NULL unless it has used a worker */
    bool refused_early;        /* before its body was read */

    bool suspended;
    struct watcher watcher;
    bool has_own_timeout;
    struct text_block *block; /* of the stream, being sent */
    size_t block_offset;
    struct lws *websocket;
    bool got_large_frame;
    bool sent_close;
};

struct request *request_create(struct MHD_Connection *connection);
void request_destroy(struct request *request);

/* Closes every connection that is suspended. */
void requests_abandon_all(void);
size_t requests_open(void);

/* `visit` may not end the request. */
void requests_visit(request_step *visit);

/* NULL if absent. */
const char *request_header(const struct request *request, const char *name);
const char *request_query(const struct request *request, const char *name);

int64_t request_age(const struct request *request);
int request_socket(const struct request *request);

/* Calls `step` now, and then whenever the state changes and ten times a second, until it has replied. */
void request_wait(struct request *request, request_step *step);

/* Takes the connection out of libmicrohttpd's hands, and puts it back. If the client leaves, it is abandoned. */
void request_suspend(struct request *request);
void request_resume(struct request *request);
void request_abandon(struct request *request);

#endif

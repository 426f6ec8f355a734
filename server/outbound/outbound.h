/*
 * HTTP POSTs from the server, to collectors and webhooks. Each target has a bounded queue, which one thread sends in
 * order. A failed connection, a timeout, 429, 502, 503 and 504 are tried again, after Retry-After or a growing pause;
 * all else is final. Whatever is given up is counted, and each outcome is announced to the loop's watchers.
 * Any thread may call these, with or without the state lock; only outbound_shut_down waits.
 */
#ifndef SERVER_OUTBOUND_OUTBOUND_H
#define SERVER_OUTBOUND_OUTBOUND_H

#include "server/json/reader.h"

#define OUTBOUND_MESSAGE_BYTES 256

struct outbound_reply {
    long status;
    const char *media_type;    /* may be NULL */
    const struct buffer *body; /* its first LIMIT_OUTBOUND_REPLY_BYTES */
    uint64_t rejected;         /* items that the target did not take, though it answered with success */
    char message[OUTBOUND_MESSAGE_BYTES];
};

/* All is copied. Zeros are defaults. */
struct outbound_options {
    const char *url;          /* http or https */
    const char *url_field;    /* what errors call it; default "url" */
    const cJSON *headers;     /* an object of strings from a user's request, or NULL; the values are never shown */
    int64_t timeout;          /* of one attempt */
    int64_t retry_for;        /* from when a post is queued */
    bool retry_server_errors; /* 408 and every 5xx are tried again too */
    /* Called on the sending thread with each answer. It may set `rejected` and `message`. */
    void (*read_reply)(struct outbound_reply *reply);
};

struct outbound_post {
    const char *path;  /* appended to the URL's path; may be NULL */
    const char *query; /* appended to its query, and escaped already; may be NULL */
    const char *media_type;
    const char *encoding; /* such as "gzip", if the body is compressed; may be NULL */
    struct buffer *body;  /* its bytes are taken, also on failure */
    uint64_t items;       /* what the counts count; default 1 */
};

struct outbound_status {
    uint64_t queued;
    uint64_t sent;
    uint64_t rejected;
    uint64_t dropped; /* the queue was full, the answer was final, or the time for retries ran out */
    uint64_t retries; /* of posts */
    size_t queued_posts;
    size_t queued_bytes;
    int64_t last_error_at;
    char last_error[2 * OUTBOUND_MESSAGE_BYTES];
};

/* Checks the URL and the headers, and connects to nothing yet. NULL on error. */
struct outbound *outbound_open(const struct outbound_options *options, struct error *error);

/* False if the queue is full. */
bool outbound_post(struct outbound *target, const struct outbound_post *post);

struct outbound_status outbound_status(struct outbound *target);

/* Of all targets, closed ones too. */
struct outbound_totals {
    uint64_t dropped;
    size_t queued_bytes;
};

struct outbound_totals outbound_totals(void);

/* Adds `url`, the names of `headers`, the counts and `last_error` to an open object. The URL is given without its
 * password and query. */
void outbound_write(struct buffer *json, struct outbound *target);

/* Drops what is queued, and gives up the post under way. */
void outbound_cancel(struct outbound *target);

/* Gives up the handle; what is queued is still sent. NULL is ignored. */
void outbound_close(struct outbound *target);

/* At the server's end, when every target is closed: sends what it can in LIMIT_SHUTDOWN_WAIT, with no more retries. */
void outbound_shut_down(void);

#endif

/* One client's reading of a session, as blocks of whole JSON lines. For the loop's thread. */
#ifndef SERVER_SESSIONS_STREAM_H
#define SERVER_SESSIONS_STREAM_H

#include "server/sessions/encoder.h"
#include "server/sessions/selection.h"
#include "server/sessions/text_block.h"

struct event_stream;

/* Lines of another kind than JSON. Each function is as its namesake in encoder.h. */
struct stream_encoding {
    const char *media_type;
    struct encoded (*records)(struct stream_encoding *encoding, struct buffer *text, const struct log_stretch *stretch,
                              uint64_t max_records, size_t enough);
    void (*gap)(struct stream_encoding *encoding, struct buffer *text, uint64_t count);
    void (*warning)(struct buffer *text, const char *detail);
    void (*end)(struct buffer *text, const char *reason);
    void (*destroy)(struct stream_encoding *encoding);
};

/* Each is absent if it is zero. */
struct stream_options {
    struct selection selection;
    struct stream_encoding *encoding;
    uint64_t before; /* a seq */
    uint64_t last;   /* it begins with so many of the events that are selected now */
    uint64_t limit;  /* it ends after so many events */
    bool follow;     /* else it ends after what has been published by now */
};

/* With the state lock. Takes over the selection and the encoding. */
struct event_stream *event_stream_open(struct session *session, const struct stream_options *options);

/* The others take no lock of the caller's. The next lines, or NULL: then look again after the next change. */
struct text_block *event_stream_next(struct event_stream *stream);

/* NULL for JSON. */
const char *event_stream_media_type(const struct event_stream *stream);

/* When a watcher that was started has got no block: spares it the changes that cannot give it one. */
void event_stream_await(struct event_stream *stream, struct watcher *watcher);

/* Whether the `end` record has been given. */
bool event_stream_has_ended(const struct event_stream *stream);

/* A transient session goes with its stream. NULL is ignored. */
void event_stream_close(struct event_stream *stream);

/* Of all streams, ever. What readers share is encoded once, and given to each. */
struct stream_totals {
    uint64_t encoded_bytes;
    uint64_t given_bytes;
    int64_t encoding_time; /* of the processor */
};

struct stream_totals event_streams_totals(void);

#endif

/* One client's reading of a session, as blocks of whole JSON lines. For the loop's thread. */
#ifndef SERVER_SESSIONS_STREAM_H
#define SERVER_SESSIONS_STREAM_H

#include "server/sessions/session.h"

/* A transport may write its own framing into this many bytes before the lines, for as long as one call takes. */
#define TEXT_HEADROOM 16

/* Readers at one place in a session share these. */
struct text_block {
    size_t references;
    struct buffer text; /* the headroom, then the lines */
    const struct session *session;
    uint64_t first_seq;
    uint64_t records;
    size_t log_bytes;
};

static inline char *text_block_lines(const struct text_block *block)
{
    return block->text.bytes + TEXT_HEADROOM;
}

static inline size_t text_block_size(const struct text_block *block)
{
    return block->text.length - TEXT_HEADROOM;
}

void text_block_release(struct text_block *block);

struct event_stream;

/* With the state lock. Unless `follow`, it ends after what has been published by now. */
struct event_stream *event_stream_open(struct session *session, uint64_t after, bool follow);

/* The others take no lock of the caller's. The next lines, or NULL if there are none now. */
struct text_block *event_stream_next(struct event_stream *stream);

/* Whether the `end` record has been given. */
bool event_stream_has_ended(const struct event_stream *stream);

/* A transient session goes with its stream. NULL is ignored. */
void event_stream_close(struct event_stream *stream);

#endif

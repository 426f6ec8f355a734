#include "server/sessions/stream.h"

#include "server/base/state_lock.h"
#include "server/sessions/encoder.h"

#define BLOCK_BYTES (120 * KIB)
#define CACHED_BLOCKS 128

struct event_stream {
    struct session *session;
    struct log_cursor cursor;
    bool ended;
    bool owns_session;
    /* Where a stream that does not follow ends, and the session's counts there. */
    uint64_t end_seq;
    uint64_t events;
    uint64_t lost;
};

static struct text_block *cache[CACHED_BLOCKS];
static size_t next_to_replace;

void text_block_release(struct text_block *block)
{
    if (block && --block->references == 0) {
        buffer_free(&block->text);
        free(block);
    }
}

static struct text_block *new_block(size_t expected_bytes)
{
    struct text_block *block = allocate_zeroed(sizeof *block);
    block->references = 1;
    memset(buffer_reserve(&block->text, TEXT_HEADROOM + expected_bytes), 0, TEXT_HEADROOM);
    block->text.length = TEXT_HEADROOM;
    return block;
}

static struct text_block *find_cached(const struct session *session, uint64_t first_seq, uint64_t max_records)
{
    for (size_t i = 0; i < CACHED_BLOCKS; i++) {
        struct text_block *block = cache[i];
        if (block && block->session == session && block->first_seq == first_seq && block->records <= max_records) {
            block->references++;
            return block;
        }
    }
    return NULL;
}

static void keep_cached(struct text_block *block)
{
    text_block_release(cache[next_to_replace]);
    cache[next_to_replace] = block;
    block->references++;
    next_to_replace = (next_to_replace + 1) % CACHED_BLOCKS;
}

static void drop_cached(const struct session *session)
{
    for (size_t i = 0; i < CACHED_BLOCKS; i++) {
        if (cache[i] && cache[i]->session == session) {
            text_block_release(cache[i]);
            cache[i] = NULL;
        }
    }
}

static struct text_block *take_records(struct event_stream *stream, const struct log_stretch *stretch)
{
    struct session *session = stream->session;
    uint64_t seq = stream->cursor.seq, max_records = stream->end_seq - seq;
    bool shared = session->readers > 1;
    struct text_block *block = shared ? find_cached(session, seq, max_records) : NULL;
    if (!block) {
        block = new_block(MIN(8 * stretch->size, BLOCK_BYTES) + 2 * KIB);
        struct encoded encoded = encode_records(&block->text, stretch, seq, max_records, BLOCK_BYTES);
        block->session = session;
        block->first_seq = seq;
        block->records = encoded.records;
        block->log_bytes = encoded.bytes;
        if (shared)
            keep_cached(block);
    }
    log_cursor_advance(&stream->cursor, block->records, block->log_bytes);
    if (session->spec.transient && !shared)
        store_relaxed(&session->log.unwanted_before, stream->cursor.seq);
    return block;
}

static struct text_block *end_stream(struct event_stream *stream, const char *reason, uint64_t events, uint64_t lost)
{
    struct text_block *block = new_block(0);
    encode_end(&block->text, reason, events, lost);
    stream->ended = true;
    return block;
}

struct text_block *event_stream_next(struct event_stream *stream)
{
    struct session *session = stream->session;
    uint64_t seq = stream->cursor.seq;
    if (stream->ended)
        return NULL;
    if (seq >= stream->end_seq)
        return end_stream(stream, "caught_up", stream->events, stream->lost);

    struct log_stretch stretch = log_cursor_read(&stream->cursor, &session->log);
    if (stretch.gap > 0) {
        struct text_block *block = new_block(0);
        encode_gap(&block->text, MIN(stretch.gap, stream->end_seq - seq));
        return block;
    }
    if (stretch.size > 0)
        return take_records(stream, &stretch);
    return session->phase == SESSION_STOPPED ? end_stream(stream, session->end_reason, session->events, session->lost)
                                             : NULL;
}

struct event_stream *event_stream_open(struct session *session, uint64_t after, bool follow)
{
    bool bounded = !follow && session->phase != SESSION_STOPPED;
    if (bounded)
        session_catch_up(session);
    struct event_stream *stream = allocate(sizeof *stream);
    *stream = (struct event_stream){
        .session = session_hold(session),
        .cursor = {.seq = after + 1},
        .end_seq = bounded ? session->log.next_seq : UINT64_MAX,
        .events = session->events,
        .lost = session->lost,
    };
    stream->owns_session = session->spec.transient && session->readers == 0;
    session->readers++;
    return stream;
}

bool event_stream_has_ended(const struct event_stream *stream)
{
    return stream->ended;
}

void event_stream_close(struct event_stream *stream)
{
    if (!stream)
        return;
    struct session *session = stream->session;
    log_cursor_close(&stream->cursor);
    if (--session->readers <= 1)
        drop_cached(session);
    WITH_STATE_LOCK;
    if (stream->owns_session && !session->deleted)
        session_delete(session);
    session_release(session);
    free(stream);
}

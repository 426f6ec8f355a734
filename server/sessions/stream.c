#include "server/sessions/stream.h"

#include "server/base/state_lock.h"
#include "server/processes/process.h"
#include "server/sessions/contents.h"
#include "server/sessions/encoder.h"
#include "server/sessions/tail_search.h"
#include "server/sessions/warnings.h"

#define BLOCK_BYTES (120 * KIB)

/* A stream that finds nothing to send lets the loop go on after so many stretches. */
#define STRETCHES_IN_A_TURN 4

struct event_stream {
    struct session_reader reader;
    struct selection selection;
    struct stream_encoding *encoding; /* NULL: JSON */
    struct tail_search *search;       /* until it knows where to begin */
    uint64_t events_left;
    bool ends_before; /* the reader's end is the client's, not the session's */
    bool takes_all;
    struct text_patience patience;

    warning_list warnings;
    size_t warnings_sent;
    uint64_t warnings_serial;

    bool is_at_log_end; /* as of its last step */
    bool ended;
    bool owns_session;
};

static struct stream_totals totals;

struct stream_totals event_streams_totals(void)
{
    return totals;
}

static struct text_block *take_all(struct event_stream *stream, const struct log_stretch *stretch)
{
    struct text_block *block = text_block_create(MIN(8 * stretch->size, BLOCK_BYTES) + 2 * KIB);
    block->session = stream->reader.session;
    block->first_seq = stream->reader.cursor.seq;
    struct encoded encoded = encode_records(&block->text, stretch, block->first_seq,
                                            session_reader_records_left(&stream->reader), BLOCK_BYTES);
    block->records = encoded.records;
    block->log_bytes = encoded.bytes;
    return block;
}

static const struct log_record *record_at(const struct log_stretch *stretch, size_t offset)
{
    return (const void *)(stretch->bytes + offset);
}

/* How many records from the stretch's start are all selected, or all not. It stops where a block would be full. */
static struct encoded measure_run(struct event_stream *stream, const struct log_stretch *stretch, uint64_t max_records,
                                  bool selected)
{
    struct encoded run = {0};
    size_t max_bytes = selected ? MIN(stretch->size, BLOCK_BYTES / 4) : stretch->size;
    for (; run.bytes < max_bytes && run.records < max_records; run.records++) {
        const struct log_record *record = record_at(stretch, run.bytes);
        if (selection_takes(&stream->selection, record) != selected)
            break;
        run.bytes += log_record_length(record);
    }
    return run;
}

static struct text_block *take_selected(struct event_stream *stream, const struct log_stretch *stretch)
{
    struct text_block *block = text_block_create(2 * KIB);
    uint64_t max_records = session_reader_records_left(&stream->reader);
    for (bool selected = false; block->log_bytes < stretch->size && block->records < max_records;
         selected = !selected) {
        struct log_stretch rest = {.bytes = stretch->bytes + block->log_bytes,
                                   .size = stretch->size - block->log_bytes};
        uint64_t most = max_records - block->records;
        struct encoded run = measure_run(stream, &rest, selected ? MIN(most, stream->events_left) : most, selected);
        struct encoded done = run;
        if (selected) {
            done = stream->encoding
                       ? stream->encoding->records(stream->encoding, &block->text, &rest, run.records, BLOCK_BYTES)
                       : encode_records(&block->text, &rest, stream->reader.cursor.seq + block->records, run.records,
                                        BLOCK_BYTES);
            for (size_t offset = 0; offset < done.bytes; offset += log_record_length(record_at(&rest, offset)))
                stream->events_left -= !log_record_is_loss(record_at(&rest, offset));
        }
        block->records += done.records;
        block->log_bytes += done.bytes;
        if (done.records < run.records || stream->events_left == 0)
            break;
    }
    return block;
}

/* NULL if it is to try again in the loop's next turn. */
static struct text_block *find_or_encode(struct event_stream *stream, const struct log_stretch *stretch)
{
    const struct session_reader *reader = &stream->reader;
    bool shared = stream->takes_all && reader->session->readers > 1;
    struct text_block *block =
        shared ? text_cache_find(reader->session, reader->cursor.seq, session_reader_records_left(reader),
                                 stretch->size, reader->session->readers)
               : NULL;
    if (block)
        return block;
    if (shared && text_cache_asks_to_wait(&stream->patience)) {
        loop_announce_change();
        return NULL;
    }
    int64_t began = time_now(CLOCK_THREAD_CPUTIME_ID);
    block = stream->takes_all ? take_all(stream, stretch) : take_selected(stream, stretch);
    if (shared && block->records > 0)
        text_cache_keep(block);
    totals.encoding_time += time_now(CLOCK_THREAD_CPUTIME_ID) - began;
    totals.encoded_bytes += text_block_size(block);
    return block;
}

/* NULL if there is nothing to send among those that it looked at. */
static struct text_block *take_records(struct event_stream *stream, const struct log_stretch *stretch)
{
    struct session *session = stream->reader.session;
    struct text_block *block = find_or_encode(stream, stretch);
    if (!block)
        return NULL;
    totals.given_bytes += text_block_size(block);
    session_reader_advance(&stream->reader, block->records, block->log_bytes);
    if (session->spec.transient && session->readers == 1)
        store_relaxed(&session->log.unwanted_before, stream->reader.cursor.seq);
    if (text_block_size(block) > 0)
        return block;
    text_block_release(block);
    return NULL;
}

static struct text_block *end_stream(struct event_stream *stream)
{
    const struct session_reader *reader = &stream->reader;
    const struct session *session = reader->session;
    bool is_limited = stream->events_left == 0 || stream->ends_before;
    bool is_caught_up = reader->end_seq != UINT64_MAX;
    WITH_STATE_LOCK;
    struct text_block *block = text_block_create(0);
    char *fault;
    for (size_t i = 0; (fault = session_describe_fault(session, i, &(bool){false})); i++) {
        (stream->encoding ? stream->encoding->warning : encode_warning)(&block->text, fault);
        free(fault);
    }
    const char *reason = is_limited ? "limit" : is_caught_up ? "caught_up" : session->end_reason;
    if (stream->encoding)
        stream->encoding->end(&block->text, reason);
    else
        encode_end(&block->text, reason, is_caught_up ? reader->events : session->events,
                   is_caught_up ? reader->lost : session->lost, is_caught_up ? &reader->left_out : &session->left_out);
    stream->ended = true;
    return block;
}

/* The client of a transient session sees nothing of it but this stream. */
static void look_for_warnings(struct event_stream *stream)
{
    WITH_STATE_LOCK;
    const warning_list *warnings = session_warnings(stream->reader.session);
    stream->warnings_serial = processes_serial();
    for (size_t i = 0; i < warnings->count; i++)
        warnings_add(&stream->warnings, "%s", warnings->items[i]);
}

static struct text_block *send_warnings(struct event_stream *stream)
{
    struct text_block *block = text_block_create(0);
    while (stream->warnings_sent < stream->warnings.count)
        (stream->encoding ? stream->encoding->warning
                          : encode_warning)(&block->text, stream->warnings.items[stream->warnings_sent++]);
    return block;
}

static enum search_progress find_beginning(struct event_stream *stream)
{
    enum search_progress progress = tail_search_step(stream->search);
    if (progress == SEARCH_DONE) {
        WITH_STATE_LOCK;
        tail_search_close(stream->search);
        stream->search = NULL;
        /* Nothing has been read yet. */
        stream->reader.cursor.seq = stream->selection.after + 1;
    }
    return progress;
}

/* With no block, `*goes_on` says whether there is more to look at now. */
static struct text_block *take_step(struct event_stream *stream, bool *goes_on)
{
    struct session_reader *reader = &stream->reader;
    stream->is_at_log_end = false;
    if (stream->search) {
        *goes_on = find_beginning(stream) != SEARCH_WAITS;
        return NULL;
    }
    if (stream->events_left == 0)
        return end_stream(stream);
    struct log_stretch stretch = session_reader_read(reader);
    if (stretch.gap > 0) {
        struct text_block *block = text_block_create(0);
        if (stream->encoding)
            stream->encoding->gap(stream->encoding, &block->text, stretch.gap);
        else
            encode_gap(&block->text, stretch.gap);
        return block;
    }
    uint64_t seq = reader->cursor.seq;
    struct text_block *block = stretch.size > 0 ? take_records(stream, &stretch) : NULL;
    *goes_on = reader->cursor.seq != seq;
    stream->is_at_log_end = stretch.size == 0 && !stretch.pending && !reader->files;
    bool is_over = session_reader_records_left(reader) == 0 || reader->session->phase == SESSION_STOPPED;
    return stretch.size == 0 && !stretch.pending && is_over ? end_stream(stream) : block;
}

struct text_block *event_stream_next(struct event_stream *stream)
{
    if (stream->ended)
        return NULL;
    if (stream->owns_session && stream->warnings_serial != processes_serial())
        look_for_warnings(stream);
    if (stream->warnings_sent < stream->warnings.count)
        return send_warnings(stream);
    for (int step = 0; step < STRETCHES_IN_A_TURN; step++) {
        bool goes_on = false;
        struct text_block *block = take_step(stream, &goes_on);
        if (block || !goes_on)
            return block;
    }
    loop_announce_change();
    return NULL;
}

struct event_stream *event_stream_open(struct session *session, const struct stream_options *options)
{
    struct event_stream *stream = allocate(sizeof *stream);
    *stream = (struct event_stream){
        .selection = options->selection,
        .events_left = options->limit ? options->limit : UINT64_MAX,
        .takes_all = selection_takes_all(&options->selection) && !options->limit && !options->encoding,
        .encoding = options->encoding,
        .owns_session = session->spec.transient && session->readers == 0,
    };
    session->readers++;
    if (options->last && options->follow)
        session_catch_up(session);
    struct reading reading = selection_reading(&stream->selection);
    reading.follow = options->follow;
    reading.never_wait = true;
    session_reader_open(&stream->reader, session, &reading);
    stream->ends_before = options->before && options->before < session->log.next_seq;
    if (stream->ends_before)
        stream->reader.end_seq = options->before;
    if (options->last)
        stream->search = tail_search_open(session, &stream->selection,
                                          MIN(stream->reader.end_seq, session->log.next_seq), options->last);
    session_advise_on_query(&stream->warnings, session, stream->selection.filter, NULL);
    return stream;
}

void event_stream_await(struct event_stream *stream, struct watcher *watcher)
{
    if (stream->is_at_log_end)
        followers_add(stream->reader.session, watcher);
    else
        watcher_move(watcher, NULL);
}

const char *event_stream_media_type(const struct event_stream *stream)
{
    return stream->encoding ? stream->encoding->media_type : NULL;
}

bool event_stream_has_ended(const struct event_stream *stream)
{
    return stream->ended;
}

void event_stream_close(struct event_stream *stream)
{
    if (!stream)
        return;
    struct session *session = stream->reader.session;
    if (--session->readers <= 1)
        text_cache_drop(session);
    WITH_STATE_LOCK;
    if (stream->owns_session && !session->deleted)
        session_delete(session);
    tail_search_close(stream->search);
    session_reader_close(&stream->reader);
    selection_clear(&stream->selection);
    warnings_clear(&stream->warnings);
    if (stream->encoding)
        stream->encoding->destroy(stream->encoding);
    free(stream);
}

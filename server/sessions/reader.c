#include "server/sessions/reader.h"

#include "server/sessions/files.h"
#include "server/sessions/lease.h"

void session_reader_open(struct session_reader *reader, struct session *session, const struct reading *reading)
{
    bool bounded = !reading->follow && session->phase != SESSION_STOPPED;
    if (bounded)
        session_catch_up(session);
    *reader = (struct session_reader){
        .session = session_hold(session),
        .cursor = {.seq = reading->after + 1},
        .end_seq = bounded ? session->log.next_seq : UINT64_MAX,
        .events = session->events,
        .lost = session->lost,
        .left_out = session->left_out,
        .reading = *reading,
    };
    session->open_readers++;
    reader->reading.from = reading->from ? reading->from : INT64_MIN;
    reader->reading.to = reading->to ? reading->to : INT64_MAX;
    if (session->recording)
        reader->files =
            session->files->open(session->recording, reader->reading.from, reader->reading.to, reading->never_wait);
}

void session_reader_pin(struct session_reader *reader)
{
    log_pins_take(&reader->pins, &reader->session->log);
}

void session_reader_close(struct session_reader *reader)
{
    log_cursor_close(&reader->cursor);
    if (reader->files)
        reader->session->files->close(reader->files);
    log_pins_release(&reader->pins);
    reader->session->open_readers--;
    session_renew_lease(reader->session);
    session_release(reader->session);
    reader->session = NULL;
}

static struct log_stretch read_log(struct session_reader *reader)
{
    struct session_log *log = &reader->session->log;
    const struct reading *reading = &reader->reading;
    bool may_skip = reader->pins.blocks.count == 0 && (reading->from != INT64_MIN || reading->to != INT64_MAX);
    struct log_stretch stretch;
    do
        stretch = log_cursor_read_pinned(&reader->cursor, log, &reader->pins);
    while (may_skip && stretch.gap == 0 && log_cursor_skip(&reader->cursor, log, reading->from, reading->to));
    return stretch;
}

/* The log has the newest records. Where it has a gap, the files may have more: they get each before it leaves there. */
static struct log_stretch read_log_and_files(struct session_reader *reader)
{
    struct log_cursor *cursor = &reader->cursor;
    for (;;) {
        uint64_t seq = cursor->seq, log_start = 0;
        reader->in_files = reader->session->files->holds(reader->files, seq);
        if (!reader->in_files) {
            struct log_stretch stretch = read_log(reader);
            if (stretch.gap == 0)
                return stretch;
            log_start = cursor->seq;
            seq = log_start - stretch.gap;
            log_cursor_close(cursor);
            reader->in_files = true;
        }
        bool past_range;
        struct log_stretch stretch = reader->session->files->read(reader->files, &seq, &past_range);
        bool found = stretch.gap > 0 || stretch.size > 0 || stretch.pending;
        *cursor = (struct log_cursor){.seq = found ? seq : MAX(seq, log_start)};
        if (found || (seq < log_start && !past_range))
            return found ? stretch : (struct log_stretch){.gap = log_start - seq};
    }
}

struct log_stretch session_reader_read(struct session_reader *reader)
{
    if (session_reader_records_left(reader) == 0)
        return (struct log_stretch){0};
    struct log_stretch stretch = reader->files ? read_log_and_files(reader) : read_log(reader);
    if (reader->cursor.seq < reader->end_seq)
        return stretch;
    uint64_t gap_start = MIN(reader->cursor.seq - stretch.gap, reader->end_seq);
    return (struct log_stretch){.gap = reader->end_seq - gap_start};
}

void session_reader_advance(struct session_reader *reader, uint64_t records, size_t bytes)
{
    if (reader->in_files) {
        reader->session->files->advance(reader->files, records, bytes);
        reader->cursor.seq += records;
    } else {
        log_cursor_advance(&reader->cursor, records, bytes);
    }
}

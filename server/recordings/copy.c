#include "server/recordings/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "server/base/clock.h"
#include "server/exports/formats.h"
#include "server/recordings/code_capture.h"
#include "server/recordings/code_walk.h"
#include "server/recordings/summary.h"
#include "server/sessions/contents.h"

#define STEP_OUTPUT_BYTES (256 * KIB)
#define STEP_INPUT_BYTES (16 * MIB)

/* Code that was unloaded this long before the first record is kept too. */
#define CODE_MARGIN SECOND

struct copy {
    struct recording *source; /* NULL for a session in memory */
    struct buffer opening;    /* these two describe the session */
    struct buffer summary;
    bool is_verbatim; /* the source is one sound file, and all of it is wanted */
    uint64_t offset;
    int fd;

    enum {
        COPY_START,
        COPY_RECORDS,
        COPY_STORED_CODE,
        COPY_LIVE_CODE
    } stage;
    struct file_writer writer;
    uint64_t next_seq;
    uint64_t end_seq;
    struct code_walk walk;
    struct code_capture capture;
};

static void describe(struct exporter *exporter, const char *name)
{
    struct copy *copy = exporter->state;
    const struct session *session = exporter->reader.session;
    copy->opening.length = copy->summary.length = 0;
    summary_begin(&copy->opening, session, name, (struct summary_counts){.next_seq = 1}, 0);
    summary_end(&copy->opening, false);
    summary_begin(&copy->summary, session, name, summary_counts_of(session),
                  session->phase == SESSION_STOPPED ? session->stopped_at : clock_wall_now());
}

void copy_rename(struct exporter *exporter, const char *name)
{
    ((struct copy *)exporter->state)->is_verbatim = false;
    describe(exporter, name);
}

/* The files of a running session lack the last changes, and the live maps may have forgotten the first. */
static void capture_code(struct copy *copy, const struct session *session, int64_t since)
{
    origin_list origins;
    session_origins(session, &origins);
    struct process *process;
    TAILQ_FOREACH (process, processes_all(), link)
        for (size_t i = 0; i < origins.count; i++)
            if (origins.items[i] == process->origin)
                code_capture_add(&copy->capture, process, since);
    free(origins.items);
}

static void open_copy(struct exporter *exporter)
{
    struct session *session = exporter->reader.session;
    struct copy *copy = exporter->state = allocate(sizeof *copy);
    *copy = (struct copy){.fd = -1, .next_seq = 1, .end_seq = session->log.next_seq};
    describe(exporter, session->spec.name);
    capture_code(copy, session, MAX(exporter->first_time, CODE_MARGIN) - CODE_MARGIN);
    if (!session->recording) {
        session_reader_pin(&exporter->reader);
        return;
    }
    struct recording *source = copy->source = recording_hold(session->recording);
    code_walk_begin(&copy->walk, source);
    copy->is_verbatim = !session->recorder && copy->walk.segments.count == 1 && !source->cut_short &&
                        !recording_is_damaged(source) && !exporter->selection.after &&
                        selection_takes_all(&exporter->selection);
}

static void close_copy(struct exporter *exporter)
{
    struct copy *copy = exporter->state;
    if (copy->fd >= 0)
        close(copy->fd);
    code_walk_end(&copy->walk);
    code_capture_release(&copy->capture);
    file_writer_free(&copy->writer);
    buffer_free(&copy->opening);
    buffer_free(&copy->summary);
    recording_release(copy->source);
    free(copy);
}

static enum export_progress copy_verbatim(struct copy *copy, struct buffer *out, struct error *error)
{
    const struct segment *segment = copy->walk.segments.items[0];
    size_t size = (size_t)MIN(segment->bytes - copy->offset, STEP_OUTPUT_BYTES);
    if (copy->fd < 0)
        copy->fd = open(segment->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct buffer *bytes = &copy->walk.fetcher.stored;
    bool read = copy->fd >= 0 && file_read_at(copy->fd, copy->offset, size, bytes);
    if (!read || bytes->length < size) {
        error_set(error, ERROR_SYSTEM, "cannot read %.400s: %s", segment->path,
                  read ? "it has shrunk" : strerror(errno));
        return EXPORT_FAILED;
    }
    buffer_append(out, bytes->bytes, size);
    copy->offset += size;
    return copy->offset == segment->bytes ? EXPORT_DONE : EXPORT_MORE;
}

/* What the reader passed over with no gap was not wanted. */
static void omit_until(struct copy *copy, uint64_t seq)
{
    if (seq > copy->next_seq)
        file_writer_omit(&copy->writer, copy->next_seq, seq - copy->next_seq);
    copy->next_seq = MAX(seq, copy->next_seq);
}

/* Takes or passes over the records at the stretch's start that are alike in being selected. Returns their bytes. */
static size_t copy_run(struct exporter *exporter, const struct log_stretch *stretch)
{
    struct copy *copy = exporter->state;
    struct session_reader *reader = &exporter->reader;
    uint64_t records = session_reader_records_left(reader);
    size_t bytes = 0;
    bool taken = true;
    if (!selection_takes_all(&exporter->selection)) {
        uint64_t most = records;
        taken = selection_takes(&exporter->selection, (const void *)stretch->bytes);
        for (records = 0; bytes < stretch->size && records < most &&
                          selection_takes(&exporter->selection, (const void *)(stretch->bytes + bytes)) == taken;
             records++)
            bytes += log_record_length((const void *)(stretch->bytes + bytes));
    }
    if (taken) {
        omit_until(copy, reader->cursor.seq);
        bytes = file_writer_add(&copy->writer, reader->cursor.seq, stretch, &records);
        copy->next_seq += records;
    }
    session_reader_advance(reader, records, bytes);
    return bytes;
}

/* Each of these returns false when it has done all. */

static bool copy_records(struct exporter *exporter)
{
    struct copy *copy = exporter->state;
    struct session_reader *reader = &exporter->reader;
    for (size_t input = 0; input < STEP_INPUT_BYTES && copy->writer.out.length < STEP_OUTPUT_BYTES;) {
        struct log_stretch stretch = session_reader_read(reader);
        uint64_t seq = MIN(reader->cursor.seq, reader->end_seq);
        if (stretch.size > 0 && stretch.gap == 0) {
            input += copy_run(exporter, &stretch);
            continue;
        }
        omit_until(copy, MIN(seq - stretch.gap, copy->end_seq));
        copy->next_seq = seq;
        if (stretch.gap == 0)
            return false;
    }
    return true;
}

static bool copy_stored_code(struct copy *copy)
{
    bool found = code_walk_next(&copy->walk, NULL);
    if (found)
        file_writer_put_code(&copy->writer, copy->walk.origin, &copy->walk.fetcher.body);
    return found;
}

static void end_file(struct copy *copy)
{
    file_writer_flush(&copy->writer, true);
    summary_end(&copy->summary, copy->source && recording_is_damaged(copy->source));
    file_writer_close(&copy->writer, &copy->summary);
}

static void begin_file(struct copy *copy)
{
    file_writer_open(&copy->writer, SIZE_MAX);
    file_writer_put_session(&copy->writer, &copy->opening);
}

static enum export_progress step(struct exporter *exporter, struct error *error)
{
    struct copy *copy = exporter->state;
    if (copy->is_verbatim)
        return copy_verbatim(copy, exporter->out, error);
    bool has_more = false;
    if (copy->stage == COPY_START)
        begin_file(copy);
    else if (copy->stage == COPY_RECORDS)
        has_more = copy_records(exporter);
    else if (copy->stage == COPY_STORED_CODE)
        has_more = copy_stored_code(copy);
    else
        has_more = code_capture_write(&copy->capture, &copy->writer);
    bool is_done = !has_more && copy->stage++ == COPY_LIVE_CODE;
    if (is_done)
        end_file(copy);
    if (copy->writer.out.length > 0)
        buffer_append(exporter->out, copy->writer.out.bytes, copy->writer.out.length);
    file_writer_take(&copy->writer);
    return is_done ? EXPORT_DONE : EXPORT_MORE;
}

const struct export_format ringside_format = {
    .name = "ringside",
    .media_type = "application/vnd.ringside.recording",
    .extension = "ringside",
    .binary = true,
    .open = open_copy,
    .close = close_copy,
    .step = step,
};

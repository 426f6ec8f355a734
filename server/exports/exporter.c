#include "server/exports/exporter.h"

#include <inttypes.h>
#include <stdio.h>

#include "server/base/limits.h"
#include "server/base/state_lock.h"
#include "server/sessions/contents.h"

/* A step ends after this much output, or this much input if little is selected. */
#define STEP_OUTPUT_BYTES (256 * KIB)
#define STEP_INPUT_BYTES (16 * MIB)

/* Of the log, for one call of a format. */
#define RUN_BYTES (16 * KIB)

const char *const export_note_names[] = {
    [NOTE_GAP] = "gap", [NOTE_LEFT_OUT] = "left_out", [NOTE_DAMAGE] = "damage", [NOTE_CUT_SHORT] = "cut_short"};

struct export_note export_note_of_gap(uint64_t count, char text[GAP_TEXT_BYTES])
{
    snprintf(text, GAP_TEXT_BYTES, "%" PRIu64 " records are missing: the session no longer has them", count);
    return (struct export_note){NOTE_GAP, count, text};
}

/* The margin goes by the mean rate of records. */
void export_widen(struct reading *reading, const struct session *session)
{
    struct session_extent extent = session_extent(session);
    uint64_t records = extent.last_seq - extent.first_seq;
    if (records <= LIMIT_EXPORT_MARGIN_RECORDS) {
        reading->from = reading->to = 0;
        return;
    }
    double share = (double)LIMIT_EXPORT_MARGIN_RECORDS / (double)records;
    int64_t margin = (int64_t)(share * ((double)extent.last_time - (double)extent.first_time));
    if (__builtin_sub_overflow(reading->from, margin, &reading->from) || reading->from < 0)
        reading->from = 0;
    if (reading->to && __builtin_add_overflow(reading->to, margin, &reading->to))
        reading->to = 0;
}

struct exporter *exporter_open(const struct export_format *format, struct session *session, struct selection *selection,
                               struct export_options options)
{
    struct reading reading = selection_reading(selection);
    if (format->pairs_spans)
        export_widen(&reading, session);
    /* Opening a reader catches up, so only after it does the extent cover all that will be read. */
    struct session_reader reader;
    session_reader_open(&reader, session, &reading);
    struct session_extent extent = session_extent(session);
    struct exporter *exporter = allocate(sizeof *exporter);
    *exporter = (struct exporter){
        .format = format,
        .options = options,
        .selection = *selection,
        .reader = reader,
        .first_seq = MAX(extent.first_seq, selection->after + 1),
        .end_seq = extent.last_seq + 1,
        .first_time = extent.first_seq ? extent.first_time : session->created_at,
        .last_time = extent.first_seq ? extent.last_time : session->created_at,
        .end_reason = session->phase == SESSION_STOPPED ? session->end_reason : "caught_up",
    };
    *selection = (struct selection){0};
    if (format->open)
        format->open(exporter);
    return exporter;
}

/* Hands on or passes over the records at the stretch's start that are alike in being selected. Returns their bytes. */
static size_t take_run(struct exporter *exporter, const struct log_stretch *stretch)
{
    struct session_reader *reader = &exporter->reader;
    bool takes_all = exporter->format->pairs_spans || selection_takes_all(&exporter->selection), taken = true;
    uint64_t count = 0, left = session_reader_records_left(reader);
    struct log_stretch run = {.bytes = stretch->bytes};
    for (; run.size < MIN(stretch->size, RUN_BYTES) && count < left; count++) {
        const struct log_record *record = (const void *)(run.bytes + run.size);
        bool takes = takes_all || selection_takes(&exporter->selection, record);
        if (count > 0 && takes != taken)
            break;
        taken = takes;
        run.size += log_record_length(record);
    }
    if (taken)
        exporter->format->records(exporter, &run, reader->cursor.seq);
    session_reader_advance(reader, count, run.size);
    return run.size;
}

void export_last_notes(const struct session *session, void (*take)(void *context, const struct export_note *note),
                       void *context)
{
    state_lock();
    uint64_t thinned = session->left_out.counts[GATE_SAMPLED_OUT] + session->left_out.counts[GATE_RATE_LIMITED];
    state_unlock();
    AUTO_FREE char *remark =
        format_string("%" PRIu64 " events were left out by the session's sampling or rate limit", thinned);
    if (thinned > 0)
        take(context, &(struct export_note){NOTE_LEFT_OUT, thinned, remark});
    for (size_t i = 0;; i++) {
        bool is_damage;
        state_lock();
        AUTO_FREE char *text = session_describe_fault(session, i, &is_damage);
        state_unlock();
        if (!text)
            return;
        take(context, &(struct export_note){is_damage ? NOTE_DAMAGE : NOTE_CUT_SHORT, 0, text});
    }
}

static void take_note(void *context, const struct export_note *note)
{
    struct exporter *exporter = context;
    exporter->format->note(exporter, note);
}

static enum export_progress walk(struct exporter *exporter)
{
    const struct export_format *format = exporter->format;
    size_t enough = exporter->out->length + STEP_OUTPUT_BYTES;
    if (!exporter->begun && format->begin)
        format->begin(exporter);
    exporter->begun = true;
    for (size_t input = 0; input < STEP_INPUT_BYTES && exporter->out->length < enough;) {
        struct log_stretch stretch = session_reader_read(&exporter->reader);
        if (stretch.gap > 0) {
            char text[GAP_TEXT_BYTES];
            struct export_note note = export_note_of_gap(stretch.gap, text);
            format->note(exporter, &note);
        } else if (stretch.size > 0) {
            input += take_run(exporter, &stretch);
        } else {
            export_last_notes(exporter->reader.session, take_note, exporter);
            if (format->end)
                format->end(exporter);
            return EXPORT_DONE;
        }
    }
    return EXPORT_MORE;
}

enum export_progress exporter_step(struct exporter *exporter, struct buffer *out, struct error *error)
{
    exporter->out = out;
    return exporter->format->step ? exporter->format->step(exporter, error) : walk(exporter);
}

uint64_t exporter_total(const struct exporter *exporter)
{
    return exporter->end_seq - MIN(exporter->first_seq, exporter->end_seq);
}

uint64_t exporter_done(const struct exporter *exporter)
{
    uint64_t seq = MIN(exporter->reader.cursor.seq, exporter->end_seq);
    return seq - MIN(exporter->first_seq, seq);
}

void exporter_close(struct exporter *exporter)
{
    if (!exporter)
        return;
    if (exporter->format->close)
        exporter->format->close(exporter);
    session_reader_close(&exporter->reader);
    selection_clear(&exporter->selection);
    free(exporter);
}

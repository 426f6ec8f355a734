/*
 * A session's selected records as a file in one of the formats, made step by step in bounded memory. Downloads and
 * `ringside print` both use it. Opening and closing are for the loop's thread, with the state lock. In between, an
 * exporter is for any one thread at a time, and may wait for the disk.
 */
#ifndef SERVER_EXPORTS_EXPORTER_H
#define SERVER_EXPORTS_EXPORTER_H

#include "server/base/buffer.h"
#include "server/sessions/selection.h"

/* What keeps an export from being whole, other than the losses among its records. */
struct export_note {
    enum export_note_kind {
        NOTE_GAP,
        NOTE_LEFT_OUT,
        NOTE_DAMAGE,
        NOTE_CUT_SHORT,
    } kind;
    uint64_t count;   /* of records; 0 if it is not known */
    const char *text; /* for people */
};

extern const char *const export_note_names[NOTE_CUT_SHORT + 1];

enum export_progress {
    EXPORT_MORE,
    EXPORT_DONE,
    EXPORT_FAILED,
};

struct export_options {
    bool color;     /* for `text` */
    unsigned width; /* for the timeline */
};

struct exporter {
    const struct export_format *format;
    struct export_options options;
    struct selection selection;
    struct session_reader reader;
    void *state;        /* the format's */
    struct buffer *out; /* during a step */

    /* The session as it was at the start. */
    uint64_t first_seq;
    uint64_t end_seq;
    int64_t first_time;
    int64_t last_time;
    const char *end_reason;

    bool begun;
};

/* Any function may be NULL. All but `open` and `close` append to the exporter's `out`. */
struct export_format {
    const char *name;
    const char *media_type;
    const char *extension;
    bool binary;
    /* It is given every record, also from around the selected time, and applies the selection itself. */
    bool pairs_spans;

    void (*open)(struct exporter *exporter);
    void (*close)(struct exporter *exporter);

    void (*begin)(struct exporter *exporter);
    void (*records)(struct exporter *exporter, const struct log_stretch *records, uint64_t first_seq);
    void (*note)(struct exporter *exporter, const struct export_note *note);
    void (*end)(struct exporter *exporter);

    /* In place of those four, for a format that reads the session itself. */
    enum export_progress (*step)(struct exporter *exporter, struct error *error);
};

/* Takes over the selection. */
struct exporter *exporter_open(const struct export_format *format, struct session *session, struct selection *selection,
                               struct export_options options);

/* Appends the next part, which takes some milliseconds and may be empty. */
enum export_progress exporter_step(struct exporter *exporter, struct buffer *out, struct error *error);

/* Records, for a display of progress. */
uint64_t exporter_total(const struct exporter *exporter);
uint64_t exporter_done(const struct exporter *exporter);

/* NULL is ignored. */
void exporter_close(struct exporter *exporter);

/* Adds a margin to the time, since a span may begin long before it and end long after it. With the state lock. */
void export_widen(struct reading *reading, const struct session *session);

/* The note for a gap. It uses `text`. */
#define GAP_TEXT_BYTES 128
struct export_note export_note_of_gap(uint64_t count, char text[GAP_TEXT_BYTES]);

/* Gives the notes that belong after the last record. It takes the state lock, but not while `take` runs. */
void export_last_notes(const struct session *session, void (*take)(void *context, const struct export_note *note),
                       void *context);

/* NOLINTBEGIN(bugprone-macro-parentheses): `record` is declared */
#define FOR_EACH_RECORD(record, stretch)                                   \
    for (const struct log_record *record = (const void *)(stretch)->bytes; \
         (const uint8_t *)(record) < (stretch)->bytes + (stretch)->size;   \
         (record) = (const void *)((const uint8_t *)(record) + log_record_length(record)))
/* NOLINTEND(bugprone-macro-parentheses) */

#endif

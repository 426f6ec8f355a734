/* The format `ndjson`: the lines of a stream. */
#include "server/exports/formats.h"
#include "server/sessions/encoder.h"

static void write_records(struct exporter *exporter, const struct log_stretch *records, uint64_t first_seq)
{
    encode_records(exporter->out, records, first_seq, UINT64_MAX, SIZE_MAX);
}

static void write_note(struct exporter *exporter, const struct export_note *note)
{
    if (note->kind == NOTE_GAP)
        encode_gap(exporter->out, note->count);
    else if (note->kind != NOTE_LEFT_OUT) /* `end` has those counts */
        encode_warning(exporter->out, note->text);
}

static void write_end(struct exporter *exporter)
{
    encode_end(exporter->out, exporter->end_reason, exporter->reader.events, exporter->reader.lost,
               &exporter->reader.left_out);
}

const struct export_format ndjson_format = {
    .name = "ndjson",
    .media_type = "application/x-ndjson",
    .extension = "ndjson",
    .records = write_records,
    .note = write_note,
    .end = write_end,
};

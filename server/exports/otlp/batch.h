/*
 * Records as the requests of OpenTelemetry's protocol: an ended span is a Span, and any other event, a loss and a note
 * are LogRecords. For one thread at a time, which may wait for the names of stacks.
 */
#ifndef SERVER_EXPORTS_OTLP_BATCH_H
#define SERVER_EXPORTS_OTLP_BATCH_H

#include "server/exports/exporter.h"
#include "server/exports/open_spans.h"

enum otlp_signal {
    OTLP_LOGS,
    OTLP_SPANS,
    OTLP_SIGNALS,
};

/* Set `wanted`, and leave the rest zero. */
struct otlp_batch {
    bool wanted[OTLP_SIGNALS];
    size_t items[OTLP_SIGNALS];
    size_t bytes;

    ARRAY_OF(struct otlp_scope *) scopes;
    struct type_table scope_of_type;
    struct open_spans open; /* these two last from one batch to the next */
    int64_t latest;
};

/* Give it every record, selected or not, so that it can pair spans. */
void otlp_batch_add(struct otlp_batch *batch, struct selection *selection, const struct log_record *record,
                    uint64_t seq);
void otlp_batch_add_note(struct otlp_batch *batch, const struct export_note *note);

/* After the last record: adds one of the spans that never ended. False if none is left. */
bool otlp_batch_add_unfinished(struct otlp_batch *batch, struct selection *selection);

/* Appends an ExportLogsServiceRequest or an ExportTraceServiceRequest. */
void otlp_batch_write(const struct otlp_batch *batch, enum otlp_signal signal, struct buffer *request);

void otlp_batch_empty(struct otlp_batch *batch);
void otlp_batch_free(struct otlp_batch *batch);

#endif

/*
 * Filters, such as `event == "order_placed" && total > 100`; docs/filters.md has the language. A filter never changes,
 * and any thread may bind and release one. To test the records of a session, use selection.h.
 */
#ifndef SERVER_FILTERS_FILTER_H
#define SERVER_FILTERS_FILTER_H

#include "server/base/error.h"
#include "server/processes/record.h"

struct filter;

/* NULL on error, which then has its `column`. `field` names the text in the error. */
struct filter *filter_compile(const char *field, const char *text, struct error *error);

/* Such a text is no filter, as an empty parameter is none. */
static inline bool filter_is_blank(const char *text)
{
    return !text || !text[strspn(text, " \t\r\n")];
}

/* These two take NULL, which is the filter that passes everything. */
void filter_release(struct filter *filter);
const char *filter_text(const struct filter *filter);

/* An event, wherever it is. Its payload is not trusted, and may change while it is looked at. */
struct filter_subject {
    const uint8_t *payload;
    uint32_t size;
    uint32_t tid;
    const struct record_context *context; /* NULL if it has none */
};

enum filter_verdict {
    FILTER_NEVER,
    FILTER_ALWAYS,
    FILTER_DEPENDS,
};

/* A filter as it applies to one type of event. All that the type settles has been worked out. */
struct bound_filter {
    enum filter_verdict verdict;
    struct filter_program *program;
};

/* The filter and the type must outlive the result. */
struct bound_filter filter_bind(const struct filter *filter, const struct event_type *type);
void bound_filter_clear(struct bound_filter *bound);
size_t bound_filter_bytes(const struct bound_filter *bound);

bool filter_program_run(const struct filter_program *program, const struct filter_subject *subject);

static inline bool bound_filter_passes(const struct bound_filter *bound, const struct filter_subject *subject)
{
    return bound->verdict == FILTER_DEPENDS ? filter_program_run(bound->program, subject)
                                            : bound->verdict == FILTER_ALWAYS;
}

static inline struct filter_subject filter_subject_of(const struct log_record *record)
{
    return (struct filter_subject){log_record_payload(record), record->size, record->tid, log_record_context(record)};
}

#endif

/* The spans whose begin a reader has met, and not yet their end. All zeros is empty. For one thread at a time. */
#ifndef SERVER_EXPORTS_OPEN_SPANS_H
#define SERVER_EXPORTS_OPEN_SPANS_H

#include <sys/queue.h>

#include "server/base/hash.h"
#include "server/processes/record.h"

struct open_span {
    UT_hash_handle hh;
    struct span_key {
        const struct origin *origin;
        uint64_t id;
    } key;
    uint64_t seq;

    /* For the table's user. */
    LIST_ENTRY(open_span) link;
    bool enters_activity;
    uint8_t trace[ACTIVITY_BYTES];

    struct log_record begin; /* a copy, with its payload and context after it */
};

struct open_spans {
    struct open_span *oldest;
    size_t bytes;
};

/* NULL if that span is not open. */
struct open_span *open_spans_find(const struct open_spans *spans, const struct origin *origin, uint64_t id);

/* For a span that is not open yet. */
struct open_span *open_spans_add(struct open_spans *spans, const struct log_record *begin, uint64_t seq);
void open_spans_remove(struct open_spans *spans, struct open_span *span);
void open_spans_clear(struct open_spans *spans);

struct open_span *open_spans_newest(const struct open_spans *spans);

/* Whether the oldest must go. Its end, if that comes, still stands for the whole span. */
bool open_spans_are_too_many(const struct open_spans *spans);

/* When the span that `end` ends began: at `open`, which may be NULL, or else its duration earlier. */
int64_t span_start(const struct open_span *open, const struct log_record *end);

#endif

#include "server/exports/open_spans.h"

#include "server/base/limits.h"

struct open_span *open_spans_find(const struct open_spans *spans, const struct origin *origin, uint64_t id)
{
    struct span_key key = {origin, id};
    struct open_span *span;
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the key has no padding */
    HASH_FIND(hh, spans->oldest, &key, sizeof key, span);
    return span;
}

struct open_span *open_spans_add(struct open_spans *spans, const struct log_record *begin, uint64_t seq)
{
    size_t length = log_record_length(begin);
    char *memory = allocate(offsetof(struct open_span, begin) + length);
    struct open_span *span = (void *)memory;
    *span = (struct open_span){.key = {begin->type->origin, log_record_context(begin)->span}, .seq = seq};
    memcpy(memory + offsetof(struct open_span, begin), begin, length);
    event_type_hold(begin->type);
    HASH_ADD(hh, spans->oldest, key, sizeof span->key, span);
    spans->bytes += length;
    return span;
}

void open_spans_remove(struct open_spans *spans, struct open_span *span)
{
    HASH_DELETE(hh, spans->oldest, span);
    spans->bytes -= log_record_length(&span->begin);
    event_type_release(span->begin.type);
    free(span);
}

void open_spans_clear(struct open_spans *spans)
{
    while (spans->oldest)
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): removing the first moves the head on */
        open_spans_remove(spans, spans->oldest);
}

struct open_span *open_spans_newest(const struct open_spans *spans)
{
    return spans->oldest ? ELMT_FROM_HH(spans->oldest->hh.tbl, spans->oldest->hh.tbl->tail) : NULL;
}

bool open_spans_are_too_many(const struct open_spans *spans)
{
    return HASH_COUNT(spans->oldest) > LIMIT_EXPORT_OPEN_SPANS || spans->bytes > LIMIT_EXPORT_OPEN_SPAN_BYTES;
}

/* The begin's own time agrees with those of the records around it, which a duration may miss by a little. */
int64_t span_start(const struct open_span *open, const struct log_record *end)
{
    int64_t time = MAX(end->time, 0);
    int64_t start = open ? open->begin.time : time - MAX(log_record_context(end)->duration, 0);
    return MIN(MAX(start, 0), time);
}

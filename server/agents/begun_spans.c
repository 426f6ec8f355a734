#include "server/agents/begun_spans.h"

#include <string.h>
#include <sys/random.h>

#include "server/base/allocate.h"
#include "server/base/limits.h"

#define BUCKET_BITS 13

/* With less than this held, a begin need not ask about limits of memory. */
#define FEW_BYTES (256 * KIB)

struct begun_spans {
    uint64_t multiplier; /* random, so that an agent cannot choose ids which share a bucket */
    size_t count;
    size_t bytes;
    TAILQ_HEAD(, begun_span) oldest_first;
    LIST_HEAD(bucket, begun_span) buckets[1 << BUCKET_BITS];
};

static struct begun_spans *create(void)
{
    struct begun_spans *spans = allocate_zeroed(sizeof *spans);
    if (getrandom(&spans->multiplier, sizeof spans->multiplier, GRND_NONBLOCK) < 0)
        spans->multiplier = UINT64_C(0x9e3779b97f4a7c15);
    spans->multiplier |= 1;
    TAILQ_INIT(&spans->oldest_first);
    return spans;
}

static struct bucket *bucket_of(struct begun_spans *spans, uint64_t id)
{
    return &spans->buckets[id * spans->multiplier >> (64 - BUCKET_BITS)];
}

static struct begun_span *take_out(struct begun_spans *spans, struct begun_span *span)
{
    LIST_REMOVE(span, in_bucket);
    TAILQ_REMOVE(&spans->oldest_first, span, by_age);
    spans->count--;
    spans->bytes -= span->size;
    return span;
}

static struct begun_span *find(struct begun_spans *spans, uint64_t id)
{
    struct begun_span *span = LIST_FIRST(bucket_of(spans, id));
    while (span && span->id != id)
        span = LIST_NEXT(span, in_bucket);
    return span;
}

void begun_spans_add(struct begun_spans **table, uint64_t id, uint16_t type, int64_t began, const void *payload,
                     uint32_t size)
{
    struct begun_spans *spans = *table = *table ? *table : create();
    struct begun_span *span = find(spans, id);
    if (span)
        free(take_out(spans, span));
    size_t held = spans->bytes + spans->count * sizeof *span;
    size_t most = held < FEW_BYTES || memory_may_grow(held) ? LIMIT_BEGUN_SPANS : spans->count;
    for (struct begun_span *oldest = TAILQ_FIRST(&spans->oldest_first), *next;
         oldest && (spans->count >= most || (spans->bytes > FEW_BYTES && spans->bytes + size > LIMIT_BEGUN_SPAN_BYTES));
         oldest = next) {
        next = TAILQ_NEXT(oldest, by_age);
        free(take_out(spans, oldest));
    }

    span = allocate(sizeof *span + size);
    *span = (struct begun_span){.id = id, .began = began, .size = size, .type = type};
    memcpy(span->payload, payload, size);
    LIST_INSERT_HEAD(bucket_of(spans, id), span, in_bucket);
    TAILQ_INSERT_TAIL(&spans->oldest_first, span, by_age);
    spans->count++;
    spans->bytes += size;
}

struct begun_span *begun_spans_take(struct begun_spans *spans, uint64_t id, uint16_t type)
{
    struct begun_span *span = spans ? find(spans, id) : NULL;
    return span && span->type == type ? take_out(spans, span) : NULL;
}

void begun_spans_free(struct begun_spans *spans)
{
    for (struct begun_span *span = spans ? TAILQ_FIRST(&spans->oldest_first) : NULL, *next; span; span = next) {
        next = TAILQ_NEXT(span, by_age);
        free(span);
    }
    free(spans);
}

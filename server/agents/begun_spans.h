/*
 * The spans that one process has begun and not yet ended, kept so that an end can repeat its begin's fields. When ends
 * are lost and the table fills, the oldest give way. The caller holds the state lock.
 */
#ifndef SERVER_AGENTS_BEGUN_SPANS_H
#define SERVER_AGENTS_BEGUN_SPANS_H

#include <sys/queue.h>

#include "proto/basics.h"

struct begun_span {
    LIST_ENTRY(begun_span) in_bucket;
    TAILQ_ENTRY(begun_span) by_age;
    uint64_t id;
    int64_t began;
    uint32_t size;
    uint16_t type;
    _Alignas(8) uint8_t payload[];
};

/* NULL is a table with none. */
struct begun_spans;

void begun_spans_add(struct begun_spans **table, uint64_t id, uint16_t type, int64_t began, const void *payload,
                     uint32_t size);

/* Takes it out of the table, for the caller to free. NULL if it is not there. */
struct begun_span *begun_spans_take(struct begun_spans *spans, uint64_t id, uint16_t type);

void begun_spans_free(struct begun_spans *spans);

#endif

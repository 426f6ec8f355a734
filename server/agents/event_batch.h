/*
 * Events on their way from shared memory to the intake, whatever their types and threads. They are copied here as a log
 * holds them, so a session that takes them all costs one memcpy. The caller holds the state lock, so one batch serves
 * all.
 */
#ifndef SERVER_AGENTS_EVENT_BATCH_H
#define SERVER_AGENTS_EVENT_BATCH_H

#include "server/agents/begun_spans.h"
#include "server/base/clock.h"
#include "server/processes/record.h"
#include "server/sessions/intake.h"

/* It is delivered when it has this much, and so stays in the nearest cache. The record that passes this is the last. */
#define BATCH_BYTES (8 * KIB)
#define BATCH_RECORDS (BATCH_BYTES / sizeof(struct log_record) + 1)

struct event_batch {
    struct process *process;
    struct begun_spans **begun_spans;
    struct intake_batch taken;
    uint64_t serial;       /* changes each time that it is emptied */
    uintptr_t destination; /* a guess */
    uint32_t numbers[BATCH_RECORDS];

    /* Most spans end in the batch in which they began, and so never reach the table. */
    size_t open_count;
    struct open_span {
        uint64_t id;
        const struct log_record *begin;
    } open[BATCH_RECORDS];

    /* By number. An entry counts while it has the batch's serial. */
    struct batch_type {
        uint64_t serial;
        struct event_type *type;
        uint64_t earliest_stamp;
        uint32_t fixed_size; /* of a payload, or UINT32_MAX */
        uint32_t role;
    } types[TYPE_LIMIT];

    _Alignas(CACHE_LINE)
        uint8_t bytes[BATCH_BYTES + sizeof(struct log_record) + RINGSIDE_MAX_PAYLOAD + sizeof(struct record_context)];
};

struct event_batch *event_batch_begin(struct process *process, struct begun_spans **begun_spans, int64_t wall_offset);

/* Leaves it empty. */
void event_batch_deliver(struct event_batch *batch);

/* Whether the type has been added since the batch was last delivered. `number` may be any. */
static inline bool event_batch_has_type(const struct event_batch *batch, uint32_t number)
{
    return number < TYPE_LIMIT && batch->types[number].serial == batch->serial;
}

/* For a type that the process has, just before its first record. */
void event_batch_add_type(struct event_batch *batch, uint32_t number, uint64_t earliest_stamp);

/* Undoes what refitting the clock did to the order of times. The batch's bounds need care only where they go back. */
static inline int64_t event_batch_order(struct event_batch *batch, int64_t last_time, int64_t time)
{
    if (likely(time >= last_time))
        return time;
    if ((uint64_t)last_time - (uint64_t)time <= REFIT_JITTER)
        return last_time;
    batch->taken.earliest = MIN(batch->taken.earliest, time);
    batch->taken.latest = MAX(batch->taken.latest, last_time);
    return time;
}

/* Of the record at `to`. It is padded to 8 bytes. Most are a few words, for which a call costs more than the copy. */
static inline void event_batch_put_payload(uint8_t *to, const uint8_t *payload, uint32_t size)
{
    size_t bytes = ROUND_UP((size_t)size, 8);
    to += sizeof(struct log_record);
    if (bytes == 16)
        memcpy(to, payload, 16);
    else if (bytes == 8)
        memcpy(to, payload, 8);
    else
        memcpy(to, payload, bytes);
}

/* A log is far larger than the cache, so the place for the record at `to` is fetched while the batch still fills. */
static inline void event_batch_prefetch(const struct event_batch *batch, const uint8_t *to)
{
    __builtin_prefetch((const void *)(batch->destination + (uintptr_t)(to - batch->bytes)), 1);
}

/* Counts the record if it cannot be decoded. */
static inline void event_batch_check(struct event_batch *batch, const struct batch_type *type, const uint8_t *record,
                                     uint32_t size)
{
    if (size != type->fixed_size && !event_type_fits_payload(type->type, record + sizeof(struct log_record), size))
        batch->process->undecodable++;
}

/* What the end of a span repeats of its begin. */
struct span_beginning {
    int64_t time;
    uint32_t size;
    bool was_seen;
};

/* For the next record, which begins a span. */
static inline void event_batch_begin_span(struct event_batch *batch, uint64_t id)
{
    batch->open[batch->open_count++] = (struct open_span){id, (const void *)(batch->bytes + batch->taken.size)};
}

/* For the next record, which ends a span: gives it the payload of its begin. */
struct span_beginning event_batch_end_span(struct event_batch *batch, uint64_t id, const struct event_type *type);

#endif

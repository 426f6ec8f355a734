#include "server/agents/event_batch.h"

static void empty(struct event_batch *batch)
{
    struct intake_batch *taken = &batch->taken;
    taken->size = taken->count = taken->type_count = 0;
    taken->earliest = INT64_MAX;
    taken->latest = INT64_MIN;
    taken->has_stacks = false;
    batch->serial++;
}

struct event_batch *event_batch_begin(struct process *process, struct begun_spans **begun_spans, int64_t wall_offset)
{
    static struct event_batch batch;
    batch.process = process;
    batch.destination = (uintptr_t)batch.bytes;
    batch.begun_spans = begun_spans;
    batch.taken = (struct intake_batch){
        .bytes = batch.bytes,
        .numbers = batch.numbers,
        .last_time = intake_last_time(process),
        .wall_offset = wall_offset,
    };
    empty(&batch);
    return &batch;
}

static void move_open_spans_to_table(struct event_batch *batch)
{
    for (const struct open_span *span = batch->open; span < batch->open + batch->open_count; span++) {
        const struct log_record *begin = span->begin;
        int64_t began = (int64_t)((uint64_t)begin->time - (uint64_t)batch->taken.wall_offset);
        begun_spans_add(batch->begun_spans, span->id, (uint16_t)begin->type->number, began, begin + 1, begin->size);
    }
    batch->open_count = 0;
}

void event_batch_deliver(struct event_batch *batch)
{
    struct intake_batch *taken = &batch->taken;
    if (taken->count > 0) {
        move_open_spans_to_table(batch);
        taken->earliest = MIN(taken->earliest, ((const struct log_record *)(const void *)taken->bytes)->time);
        taken->latest = MAX(taken->latest, taken->last_time);
        uintptr_t next = intake_batch(batch->process, taken);
        batch->destination = next ? next : (uintptr_t)batch->bytes;
    }
    empty(batch);
}

void event_batch_add_type(struct event_batch *batch, uint32_t number, uint64_t earliest_stamp)
{
    struct event_type *type = batch->process->types.items[number];
    batch->types[number] =
        (struct batch_type){batch->serial, type, earliest_stamp, (uint32_t)type->fixed_size, type->schema.role};
    batch->numbers[batch->taken.type_count++] = number;
}

/* Takes it off the list. NULL if the span did not begin in this batch. */
static inline const struct log_record *take_open(struct event_batch *batch, uint64_t id, const struct event_type *type)
{
    for (size_t i = batch->open_count; i-- > 0;) {
        const struct log_record *begin = batch->open[i].begin;
        if (batch->open[i].id != id || begin->type != type)
            continue;
        if (i < --batch->open_count)
            memmove(&batch->open[i], &batch->open[i + 1], (batch->open_count - i) * sizeof batch->open[0]);
        return begin;
    }
    return NULL;
}

/* The open spans go in first, so that which ones give way does not depend on where a batch ends. */
static OUT_OF_LINE struct span_beginning end_older_span(struct event_batch *batch, uint64_t id, uint32_t number)
{
    move_open_spans_to_table(batch);
    AUTO_FREE struct begun_span *kept = begun_spans_take(*batch->begun_spans, id, (uint16_t)number);
    if (!kept)
        return (struct span_beginning){0};
    memcpy(batch->bytes + batch->taken.size + sizeof(struct log_record), kept->payload, kept->size);
    return (struct span_beginning){(int64_t)((uint64_t)kept->began + (uint64_t)batch->taken.wall_offset), kept->size,
                                   true};
}

struct span_beginning event_batch_end_span(struct event_batch *batch, uint64_t id, const struct event_type *type)
{
    const struct log_record *begin = take_open(batch, id, type);
    if (!begin)
        return end_older_span(batch, id, type->number);
    event_batch_put_payload(batch->bytes + batch->taken.size, log_record_payload(begin), begin->size);
    return (struct span_beginning){begin->time, begin->size, true};
}

/* One record of a session, as logs hold it and as readers give it. Its `seq` follows from its place. */
#ifndef SERVER_PROCESSES_RECORD_H
#define SERVER_PROCESSES_RECORD_H

#include "server/processes/event_type.h"

#define ACTIVITY_BYTES 16

enum span_phase {
    SPAN_NONE,
    SPAN_BEGIN,
    SPAN_END,           /* it repeats the payload of its begin, so it stands for the whole span */
    SPAN_END_UNMATCHED, /* its begin was not seen, so it has no payload */
};

/* What only some records have. A member that is all zeros is absent. */
struct record_context {
    uint8_t activity[ACTIVITY_BYTES]; /* a W3C trace id */
    uint64_t span;                    /* the span that the record begins or ends; else the one that it is inside */
    uint64_t parent;                  /* of the span that it begins or ends */
    int64_t duration;                 /* of the span that it ends */
    uint32_t stack;                   /* its number in the origin's table of stacks */
    uint32_t span_phase;
};

static inline bool record_context_has_activity(const struct record_context *context)
{
    return memcmp(context->activity, (const uint8_t[ACTIVITY_BYTES]){0}, ACTIVITY_BYTES) != 0;
}

/* Followed by its payload, padded to 8 bytes, and then its context if it has one. */
struct log_record {
    int64_t time;
    struct event_type *type;
    uint32_t tid;
    uint32_t size : 31; /* of the payload */
    uint32_t has_context : 1;
};

static inline size_t log_record_bytes(size_t payload_size, bool has_context)
{
    return sizeof(struct log_record) + ROUND_UP(payload_size, 8) + (has_context ? sizeof(struct record_context) : 0);
}

static inline size_t log_record_length(const struct log_record *record)
{
    return log_record_bytes(record->size, record->has_context);
}

static inline const uint8_t *log_record_payload(const struct log_record *record)
{
    return (const uint8_t *)(record + 1);
}

/* NULL if it has none. */
static inline const struct record_context *log_record_context(const struct log_record *record)
{
    return record->has_context ? (const void *)((const uint8_t *)record + log_record_bytes(record->size, false)) : NULL;
}

/* Whether its fields may be read, as with payload.h. */
static inline bool log_record_has_fields(const struct log_record *record)
{
    const struct record_context *context = log_record_context(record);
    return !(context && context->span_phase == SPAN_END_UNMATCHED) && record->type->number != BUILTIN_LOST &&
           event_type_fits_payload(record->type, record + 1, record->size);
}

static inline bool log_record_is_loss(const struct log_record *record)
{
    return record->type->number == BUILTIN_LOST;
}

static inline uint64_t log_record_loss_count(const struct log_record *record)
{
    return *(const uint64_t *)(const void *)(record + 1);
}

/* Whole records, one after another. */
struct log_stretch {
    uint64_t gap; /* records before these that are gone */
    const uint8_t *bytes;
    size_t size;
    bool pending; /* there are none yet, but more are on their way from the disk; see `reading.never_wait` */
};

#endif

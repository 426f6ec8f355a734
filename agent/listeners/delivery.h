/* Decoding records for listeners, and calling them back. It takes no lock, and is safe in a signal handler. */
#ifndef AGENT_LISTENERS_DELIVERY_H
#define AGENT_LISTENERS_DELIVERY_H

#include "proto/record_parts.h"
#include "proto/schema.h"

/* Who is to hear of one record, and what only they are told of it. */
struct hearing {
    uint32_t listeners; /* a bit for each slot */
    uint8_t trace_flags;
    uint64_t generation; /* a listener that is newer than this is not the one that its bit meant */
    int64_t time;        /* CLOCK_REALTIME */
    int64_t duration;    /* of a span that ends */
};

/* For a record of this moment. `taking` has a bit for each listener that takes it. */
void hearing_prepare(struct hearing *hearing, const uint32_t *taking);

void listeners_tell(const struct hearing *hearing, const struct schema *schema, const struct record_parts *parts,
                    const void *payload, size_t size);

/* The same, but the event may have no schema. */
void listeners_tell_event(const struct hearing *hearing, const struct ringside_event *event,
                          const struct record_parts *parts, const void *payload, size_t size);

/* Counts a record that they cannot be given. */
void listeners_miss(const struct hearing *hearing);

/* Whether the calling thread is inside a callback. */
bool listeners_are_calling_back(void);

/* As a thread exits, which it may do in a callback. */
void listeners_leave_thread(void);

/* In a forked child, where the callbacks of other threads will never return. */
void listeners_continue_in_child(void);

#endif

/*
 * Writing any record, to the sessions and the listeners that want it. write.c has a shorter way for the plain ones.
 * All of it is safe in a signal handler.
 */
#ifndef AGENT_EMIT_H
#define AGENT_EMIT_H

#include "agent/context.h"
#include "agent/enable_word.h"
#include "agent/listeners/delivery.h"

/* One record on its way. */
struct emission {
    struct ringside_event *event;
    uint32_t word; /* its enable word, read once */
    struct record_parts parts;
    struct hearing hearing; /* counts only with ENABLE_LISTENED */
    void *caller;           /* where its stack begins; counts only with ENABLE_STACK */
    uint64_t ticks;         /* set when it is written or dropped, and for every begin */
};

/* Begins one with the thread's context. False if nobody wants the event. */
static ALWAYS_INLINE bool emission_prepare(struct emission *emission, struct ringside_event *event)
{
    emission->event = event;
    emission->word = load_acquire(&event->private_enabled);
    if (!emission->word || unlikely(!writers_usable()))
        return false;
    context_describe(&emission->parts);
    emission->caller = __builtin_return_address(0);
    if (unlikely(emission->word & ENABLE_LISTENED))
        hearing_prepare(&emission->hearing, &event->private_listeners);
    return true;
}

/* These return 0 or a negative errno. The parts of a gathered payload add up to `size`, unless that is too large. */
int emit(struct emission *emission, const void *payload, size_t size);
int emit_gathered(struct emission *emission, const struct iovec *parts, size_t count, size_t size);

/* NULL if it is dropped. */
void *emit_reserve(struct emission *emission, size_t size);

/* Ends a reservation that is in no lane, because listeners want it. Does nothing if `payload` is not one. */
void emit_finish_staged(void *payload, bool commit);

/* Counts a write that cannot be made as lost. Returns -EINVAL, or 0 if the event is disabled. */
int emit_refuse(struct ringside_event *event);

static inline void gather_into(uint8_t *at, const struct iovec *parts, size_t count)
{
    for (size_t i = 0; i < count; at += parts[i++].iov_len)
        if (parts[i].iov_len > 0)
            memcpy(at, parts[i].iov_base, parts[i].iov_len);
}

#endif

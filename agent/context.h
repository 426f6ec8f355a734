/* The calling thread's current activity and span. All of it is safe in a signal handler. */
#ifndef AGENT_CONTEXT_H
#define AGENT_CONTEXT_H

#include "agent/writers.h"
#include "proto/record_parts.h"

/* An end finds its span among so many outermost ones even when inner ones were never ended, as after a longjmp. */
#define REMEMBERED_SPANS 16

/* It holds ids and no pointers, so a span that is abandoned does no harm. */
struct context {
    uint64_t span;
    uint64_t last_id; /* 0 until the first is needed */
    uint8_t activity[16];
    bool has_activity;
    uint8_t trace_flags;
    uint32_t depth;
    uint32_t open[REMEMBERED_SPANS]; /* the low halves of ids, outermost first */
};

extern THREAD_LOCAL struct context thread_context;

static inline bool context_is_empty(void)
{
    return !thread_context.has_activity && !thread_context.span;
}

/* Sets the flags, the activity and the span. */
static inline void context_describe(struct record_parts *parts)
{
    parts->flags = (thread_context.has_activity ? RECORD_ACTIVITY : 0) | (thread_context.span ? RECORD_INSIDE : 0);
    parts->span = thread_context.span;
    memcpy(parts->activity, thread_context.activity, sizeof parts->activity);
}

/* A thread that has a context stays off the fast path, which therefore need not look for one. */
static inline void context_set_span(uint64_t span)
{
    store_relaxed(&thread_context.span, span);
    compiler_fence();
    store_relaxed(&fast_writer, context_is_empty() ? counting_writer : NULL);
}

void context_seed_ids(void);

/* A thread's ids count up from a random number, which costs little and compresses well. */
static inline uint64_t context_new_span_id(void)
{
    if (unlikely(!thread_context.last_id))
        context_seed_ids();
    return processor_increment_own(&thread_context.last_id);
}

/* In a forked child, which must not repeat its parent's ids. */
void context_continue_in_child(void);

#endif

/* Beginning and ending spans. All of it is safe in a signal handler. */
#include "agent/emit.h"
#include "agent/registry.h"

/* What `private_state` holds: all that the end needs, since it may come on another thread. */
struct __attribute__((may_alias)) open_span {
    uint64_t id;
    uint64_t parent;
    uint64_t began; /* the counter */
    uint8_t activity[16];
    bool has_activity;
    bool detached;
    uint8_t trace_flags;
    uint32_t depth;
    /* Of the listeners that had the begin, which alone get the end. */
    uint32_t listeners;
    uint64_t generation;
    int64_t heard_at; /* CLOCK_MONOTONIC */
};

_Static_assert(sizeof(struct open_span) <= sizeof((struct ringside_span){0}.private_state), "programs allot the room");

static struct open_span *state_of(struct ringside_span *span)
{
    return (struct open_span *)span->private_state;
}

/* Makes the emission a begin, and opens the span. */
static ALWAYS_INLINE void open_span(struct ringside_span *span, struct emission *emission)
{
    struct record_parts *parts = &emission->parts;
    uint64_t parent = parts->span, id = context_new_span_id();
    parts->parent = parent;
    parts->span = id;
    parts->flags = (parts->flags & RECORD_ACTIVITY) | RECORD_BEGIN;

    struct open_span *state = state_of(span);
    state->id = id;
    state->parent = parent;
    memcpy(state->activity, parts->activity, sizeof state->activity);
    state->has_activity = parts->flags & RECORD_ACTIVITY;
    state->detached = false;
    state->trace_flags = thread_context.trace_flags;
    state->depth = thread_context.depth++;
    state->listeners = 0;
    if (unlikely(emission->word & ENABLE_LISTENED)) {
        state->listeners = emission->hearing.listeners;
        state->generation = emission->hearing.generation;
        state->heard_at = time_now(CLOCK_MONOTONIC);
    }
    span->private_event = emission->event;

    compiler_fence();
    if (likely(state->depth < REMEMBERED_SPANS))
        thread_context.open[state->depth] = (uint32_t)id;
    context_set_span(id);
}

/* Takes it off the thread, with any inside it that were never ended. Nothing changes if it is not on this thread. */
static ALWAYS_INLINE void leave_span(const struct open_span *state)
{
    bool is_current = thread_context.span == state->id;
    bool encloses = state->depth < MIN(thread_context.depth, REMEMBERED_SPANS) &&
                    thread_context.open[state->depth] == (uint32_t)state->id;
    if (state->detached || !(is_current || encloses))
        return;
    context_set_span(state->parent);
    thread_context.depth = MIN(thread_context.depth, state->depth);
}

int ringside_span_begin(struct ringside_span *span, struct ringside_event *event, const void *payload, size_t size)
{
    if (likely(span))
        span->private_event = NULL;
    if (unlikely(!span || !event || (!payload && size > 0) || registry_role_of(event) != ROLE_SPAN))
        return emit_refuse(event);
    struct emission emission;
    if (!emission_prepare(&emission, event))
        return 0;
    open_span(span, &emission);
    int error = emit(&emission, payload, size);
    state_of(span)->began = emission.ticks;
    return error;
}

void *ringside_private_reserve_span(struct ringside_span *span, struct ringside_event *event, size_t size)
{
    span->private_event = NULL;
    struct emission emission;
    if (!emission_prepare(&emission, event))
        return NULL;
    open_span(span, &emission);
    void *room = emit_reserve(&emission, size);
    state_of(span)->began = emission.ticks;
    return room;
}

void ringside_span_end(struct ringside_span *span)
{
    struct ringside_event *event = span ? span->private_event : NULL;
    if (!event)
        return;
    span->private_event = NULL;
    const struct open_span *state = state_of(span);
    leave_span(state);

    struct emission emission;
    if (!emission_prepare(&emission, event))
        return;
    emission.parts.flags = (state->has_activity ? RECORD_ACTIVITY : 0) | RECORD_END;
    memcpy(emission.parts.activity, state->activity, sizeof state->activity);
    emission.parts.span = state->id;
    emission.parts.parent = state->parent;
    emission.parts.began = state->began;
    if (unlikely(emission.word & ENABLE_LISTENED)) {
        emission.hearing.listeners &= state->listeners;
        emission.hearing.trace_flags = state->trace_flags;
        if (state->listeners) {
            emission.hearing.generation = state->generation;
            emission.hearing.duration = time_now(CLOCK_MONOTONIC) - state->heard_at;
        }
    }
    emit(&emission, NULL, 0);
}

struct ringside_activity ringside_span_detach(struct ringside_span *span)
{
    if (!span || !span->private_event)
        return ringside_activity_current();
    struct open_span *state = state_of(span);
    leave_span(state);
    state->detached = true;
    struct ringside_activity activity = {.span = state->id};
    if (state->has_activity) {
        memcpy(activity.id, state->activity, sizeof activity.id);
        activity.trace_flags = state->trace_flags;
    }
    return activity;
}

/*
 * Spans and activities. Include <ringside.h>, not this file. All of it is safe in a signal handler.
 *
 *   RINGSIDE_SPAN(shop, checkout, 4, INFO, 0x1, (u64, order));
 *
 *   void check_out(uint64_t order)
 *   {
 *       RINGSIDE_SPAN_SCOPE(shop, checkout, order);
 *       ...
 *   }
 *
 * A thread has a current activity and a current span. Every event that it writes carries both.
 */
#ifndef RINGSIDE_SPANS_H
#define RINGSIDE_SPANS_H

#ifndef RINGSIDE_H
#error "include <ringside.h>"
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Activities ---- */

/* A plain value that names a piece of work, and goes wherever the work does. All zeros is no activity. */
struct ringside_activity {
    uint8_t id[16];      /* a W3C trace id */
    uint64_t span;       /* the span that the work is inside, or 0 */
    uint8_t trace_flags; /* W3C's; only passed on */
};

/* A new random id. It does not become current. */
RINGSIDE_API struct ringside_activity ringside_activity_create(void);

/* The calling thread's activity and its current span: what to hand to another thread along with the work. */
RINGSIDE_API struct ringside_activity ringside_activity_current(void);

/* Makes it current, and returns the one to switch back to. */
RINGSIDE_API struct ringside_activity ringside_activity_switch(struct ringside_activity next);

#define RINGSIDE_TRACEPARENT_BYTES 56 /* with the NUL */

/* From the value of a `traceparent` header. -EINVAL, and `*activity` is as it was, if that is not valid. */
RINGSIDE_API int ringside_activity_parse(struct ringside_activity *activity, const char *traceparent);

/* The reverse. The header must name a span, so a random one stands in for 0. -ENOENT: the id is all zeros. */
RINGSIDE_API int ringside_activity_format(const struct ringside_activity *activity,
                                          char traceparent[RINGSIDE_TRACEPARENT_BYTES]);

/* ---- Spans ---- */

/* The caller's storage for one open span. Treat it as opaque. It may be moved, and the agent keeps no pointer to it. */
struct ringside_span {
    struct ringside_event *private_event; /* NULL: it is not open */
    uint64_t private_state[11];
};

/*
 * Begins a span inside the thread's current one, and makes it current. Returns as ringside_write does. Whatever that
 * is, `span` may be given to the two calls below; they do nothing if the event was disabled.
 */
RINGSIDE_API int ringside_span_begin(struct ringside_span *span, struct ringside_event *event, const void *payload,
                                     size_t size);

/* The thread returns to the span that was current before it. Ending a span again does nothing. */
RINGSIDE_API void ringside_span_end(struct ringside_span *span);

/*
 * For a span that outlives the call that began it: the thread returns to the span before, and this one stays open
 * until any thread ends it. Returns the activity in which to go on with its work.
 */
RINGSIDE_API struct ringside_activity ringside_span_detach(struct ringside_span *span);

RINGSIDE_API void *ringside_private_reserve_span(struct ringside_span *span, struct ringside_event *event, size_t size);

#ifdef __cplusplus
}
#endif

/* clang-format off */
RINGSIDE_PRIVATE_VARIADICS_BEGIN

/* Declares a span, as RINGSIDE_EVENT does an event. The fields are given at its begin. */
#define RINGSIDE_SPAN(provider, name, id, level, ...) \
    RINGSIDE_PRIVATE_WITH_FIELDS(SPAN, PRECISE, ringside_provider_0_##provider, \
        ringside_event_##provider##_0_##name, #name, id, RINGSIDE_LEVEL_##level, ##__VA_ARGS__)

/* RINGSIDE_SPAN_SCOPE(provider, name, value...) begins a span that ends with the enclosing block. */
#define RINGSIDE_SPAN_SCOPE(provider, ...) \
    RINGSIDE_PRIVATE_SCOPE(RINGSIDE_PRIVATE_UNIQUE(__COUNTER__), ringside_event_##provider##_0_##__VA_ARGS__, \
        ringside_private_last())

/* RINGSIDE_SPAN_BEGIN(&span, provider, name, value...). While the span is disabled the values are not evaluated. */
#define RINGSIDE_SPAN_BEGIN(span, provider, ...) \
    RINGSIDE_PRIVATE_BEGIN(span, ringside_event_##provider##_0_##__VA_ARGS__, ringside_private_last())

#define RINGSIDE_SPAN_END(span) ringside_private_end(span)

/* Makes an activity current until the end of the enclosing block. */
#define RINGSIDE_ACTIVITY_SCOPE(...) \
    __attribute__((cleanup(ringside_private_switch_back), unused)) struct ringside_activity \
        RINGSIDE_PRIVATE_UNIQUE(__COUNTER__) = ringside_activity_switch(__VA_ARGS__)

RINGSIDE_PRIVATE_VARIADICS_END

/* ---- All that follows is private. NOLINTBEGIN(bugprone-macro-parentheses) ---- */

RINGSIDE_PRIVATE_INLINE void ringside_private_end(struct ringside_span *ringside_open)
{
    if (__builtin_expect(ringside_open->private_event != RINGSIDE_PRIVATE_NULL, 0))
        ringside_span_end(ringside_open);
}

RINGSIDE_PRIVATE_INLINE void ringside_private_switch_back(struct ringside_activity *ringside_before)
{
    ringside_activity_switch(*ringside_before);
}

#define RINGSIDE_PRIVATE_UNIQUE(count) RINGSIDE_PRIVATE_UNIQUE_PASTED(count)
#define RINGSIDE_PRIVATE_UNIQUE_PASTED(count) ringside_scope_##count

#define RINGSIDE_PRIVATE_SCOPE(span, ...) \
    __attribute__((cleanup(ringside_private_end))) struct ringside_span span; \
    RINGSIDE_PRIVATE_BEGIN(&span, __VA_ARGS__)

#define RINGSIDE_PRIVATE_BEGIN(span, event, ...) \
    do { \
        if (RINGSIDE_PRIVATE_ENABLED(event)) { \
            RINGSIDE_PRIVATE_STRICT((event##_0_begin)(span, __VA_ARGS__)) \
        } else { \
            (span)->private_event = RINGSIDE_PRIVATE_NULL; \
        } \
    } while (0)

#define RINGSIDE_PRIVATE_WRITER_SPAN(event, ...) \
    static __attribute__((noinline, unused)) void event##_0_begin(struct ringside_span *ringside_open, \
        RINGSIDE_PRIVATE_EACH(RINGSIDE_PRIVATE_DECLARE, __VA_ARGS__) struct ringside_private_last_value ringside_last) \
    { \
        RINGSIDE_PRIVATE_FILL(ringside_private_reserve_span(ringside_open, &event, ringside_size), __VA_ARGS__) \
        ringside_span_begin(ringside_open, &event, ringside_words, ringside_size); \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

#endif

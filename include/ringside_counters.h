/*
 * Counters and gauges. Include <ringside.h>, not this file. All of it is safe in a signal handler.
 *
 *   RINGSIDE_COUNTER(shop, orders, 5, INFO, 0x1);
 *   RINGSIDE_COUNTER_ADD(shop, orders, 1);
 *
 * Each is a cell that the server reads, so a change writes no event. They keep count whether or not anybody looks.
 */
#ifndef RINGSIDE_COUNTERS_H
#define RINGSIDE_COUNTERS_H

#ifndef RINGSIDE_H
#error "include <ringside.h>"
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* A counter is a total that only grows. -EINVAL: the event is no counter. -ENOSPC: it could not be given a cell. */
RINGSIDE_API int ringside_counter_add(struct ringside_event *counter, uint64_t amount);

/* A gauge is a level. The errors are the same. */
RINGSIDE_API int ringside_gauge_set(struct ringside_event *gauge, double level);
RINGSIDE_API int ringside_gauge_add(struct ringside_event *gauge, double amount);

#ifdef __cplusplus
}
#endif

/* clang-format off */
/* These declare one, as RINGSIDE_EVENT does an event. The level and keywords say who gets its readings. */
#define RINGSIDE_COUNTER(provider, name, id, level, keywords) \
    RINGSIDE_PRIVATE_WITH_FIELDS(COUNTER, PRECISE, ringside_provider_0_##provider, \
        ringside_event_##provider##_0_##name, #name, id, RINGSIDE_LEVEL_##level, keywords)
#define RINGSIDE_GAUGE(provider, name, id, level, keywords) \
    RINGSIDE_PRIVATE_WITH_FIELDS(GAUGE, PRECISE, ringside_provider_0_##provider, \
        ringside_event_##provider##_0_##name, #name, id, RINGSIDE_LEVEL_##level, keywords)

#define RINGSIDE_COUNTER_ADD(provider, name, amount) \
    ((void)ringside_counter_add(ringside_event_##provider##_0_##name##_0_counter, amount))
#define RINGSIDE_GAUGE_SET(provider, name, level) \
    ((void)ringside_gauge_set(ringside_event_##provider##_0_##name##_0_gauge, RINGSIDE_PRIVATE_CAST(double, level)))
#define RINGSIDE_GAUGE_ADD(provider, name, amount) \
    ((void)ringside_gauge_add(ringside_event_##provider##_0_##name##_0_gauge, RINGSIDE_PRIVATE_CAST(double, amount)))

/* Private. Each role has a name of its own for the event, so that a gauge used as a counter is a compile error. */
#define RINGSIDE_PRIVATE_WRITER_COUNTER(event, ...) \
    static struct ringside_event *const event##_0_counter __attribute__((unused)) = &(event);
#define RINGSIDE_PRIVATE_WRITER_GAUGE(event, ...) \
    static struct ringside_event *const event##_0_gauge __attribute__((unused)) = &(event);
/* clang-format on */

#endif

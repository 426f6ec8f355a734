/* Events, spans, counters and listeners as the first release offered them, frozen. */
#include <errno.h>

#include <ringside.h>

#include "expect.h"

RINGSIDE_PROVIDER(old, "Old");
RINGSIDE_EVENT(old, small, 1, INFO, 0x1, (u32, n));
RINGSIDE_COARSE_EVENT(old, coarse, 8, INFO, 0);
RINGSIDE_EVENT(old, medium, 2, WARNING, 0x1, (i64, a), (f64, b), (ptr, c));
RINGSIDE_EVENT(old, large, 3, VERBOSE, 0, (bool, flag), (str, text), (bytes, blob));
RINGSIDE_SPAN(old, step, 4, INFO, 0, (u32, n));
RINGSIDE_SPAN(old, named_step, 5, INFO, 0, (str, name));
RINGSIDE_COUNTER(old, orders, 6, INFO, 0);
RINGSIDE_GAUGE(old, level, 7, INFO, 0);

static void write_events(void)
{
    EXPECT(RINGSIDE_ENABLED(old, small));
    RINGSIDE_EMIT(old, small, 1);
    RINGSIDE_EMIT(old, medium, -2, 0.5, NULL);
    RINGSIDE_EMIT(old, large, 1, "three", RINGSIDE_BYTES("abc", 3));

    struct ringside_event *small = RINGSIDE_EVENT_OF(old, small);
    uint32_t numbers[] = {4, 5, 6};
    EXPECT(ringside_write(small, &numbers[0], 4) == 0);
    EXPECT(ringside_write_gather(small, (struct iovec[]){{&numbers[1], 1}, {(char *)&numbers[1] + 1, 3}}, 2) == 0);
    ringside_cancel(ringside_reserve(small, 4));
    void *payload = ringside_reserve(small, 4);
    EXPECT(payload);
    ringside_commit(memcpy(payload, &numbers[2], 4));
}

static void define_at_run_time(void)
{
    struct ringside_provider *provider = ringside_provider_create("Old-Script");
    struct ringside_field field = {RINGSIDE_TYPE_U8, "line"};
    struct ringside_event_options options = {
        .size = sizeof options, .name = "made", .id = 1, .fields = &field, .field_count = 1};
    struct ringside_event *event = ringside_event_create(provider, &options);
    EXPECT(event && ringside_event_enabled(event) && ringside_write(event, "\7", 1) == 0);
    EXPECT(!ringside_event_create(provider, &options) && errno == EEXIST);
    ringside_provider_destroy(provider);
}

static void write_spans(void)
{
    static const char traceparent[] = "00-0123456789abcdef0123456789abcdef-00000000000000aa-01";
    char again[RINGSIDE_TRACEPARENT_BYTES];
    struct ringside_activity activity = ringside_activity_create();
    EXPECT(ringside_activity_parse(&activity, traceparent) == 0);
    RINGSIDE_ACTIVITY_SCOPE(activity);
    activity = ringside_activity_current();
    EXPECT(ringside_activity_format(&activity, again) == 0 && strcmp(again, traceparent) == 0);

    RINGSIDE_SPAN_SCOPE(old, step, 8);
    struct ringside_span span;
    RINGSIDE_SPAN_BEGIN(&span, old, named_step, "nine");
    EXPECT(ringside_span_detach(&span).span != 0);
    RINGSIDE_SPAN_END(&span);
}

static void add_number(const struct ringside_record *record, void *sum)
{
    const struct ringside_value *number = ringside_record_field(record, "n");
    if (number && record->phase == RINGSIDE_PHASE_NONE && strcmp(record->event, "small") == 0)
        *(uint64_t *)sum += number->as_unsigned;
}

int main(void)
{
    EXPECT(ringside_start(&(struct ringside_options){.size = sizeof(struct ringside_options), .name = "old"}) == 0);
    EXPECT(ringside_version()[0] && ringside_thread_set_name("old-thread") == 0);
    uint64_t sum = 0;
    struct ringside_listener *listener = ringside_listener_create(add_number, &sum);
    EXPECT(listener && ringside_listener_subscribe(listener, "Ol?", RINGSIDE_LEVEL_INFO, 0x1) == 0);

    write_events();
    RINGSIDE_EMIT(old, coarse);
    define_at_run_time();
    write_spans();
    RINGSIDE_COUNTER_ADD(old, orders, 42);
    RINGSIDE_GAUGE_SET(old, level, 1);
    RINGSIDE_GAUGE_ADD(old, level, -0.5);

    EXPECT(sum == 1 + 4 + 5 + 6 && ringside_listener_missed(listener) == 0);
    EXPECT(ringside_listener_unsubscribe(listener, "Ol?") == 0);
    ringside_listener_close(listener);
    EXPECT(ringside_stop() == 0);
}

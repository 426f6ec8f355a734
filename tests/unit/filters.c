#include <math.h>

#include "server/base/buffer.h"
#include "server/filters/filter.h"
#include "server/queries/distribution.h"
#include "server/sessions/gate.h"
#include "server/triggers/rate_window.h"
#include "tests/unit/suites.h"

#define PICK(array, seed) ((array)[next_random(seed) % COUNT_OF(array)])

static struct event_type *create_type(void)
{
    static const struct ringside_field fields[] = {
        {RINGSIDE_TYPE_STR, "a"}, {RINGSIDE_TYPE_I16, "b"}, {RINGSIDE_TYPE_BYTES, "c"}};
    struct schema schema = {
        "P", "e", 1, RINGSIDE_LEVEL_INFO, 0, COUNT_OF(fields), fields, ROLE_SPAN, RINGSIDE_CLOCK_PRECISE};
    struct origin *origin = origin_create((struct id){"p"}, 1, "test", "native");
    struct event_type *type = event_type_create(TYPE_FIRST_SCHEMA, &schema, origin);
    origin_release(origin);
    return type;
}

/* Each payload is an allocation of its own size, so that a sanitizer sees any read past it. */
static bool passes_noise(const struct bound_filter *bound, const struct event_type *type, uint64_t *seed, bool *fits)
{
    static const uint8_t bytes[] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 0xff};
    uint32_t size = 8 + next_random(seed) % 5;
    AUTO_FREE uint8_t *payload = allocate(size);
    for (uint32_t i = 0; i < size; i++)
        payload[i] = PICK(bytes, seed);
    *fits = event_type_fits_payload(type, payload, size);
    return bound_filter_passes(bound, &(struct filter_subject){payload, size, 1, NULL});
}

START_TEST(any_text_is_a_filter_or_an_error_with_a_column_inside_it)
{
    static const char *const pieces[] = {
        "a",  "b", "c",    "a",  "b",   "==",      "<",        "!=",      "&&",    "||",   "!",       "(",
        ")",  "~", "&",    " ",  "1",   "-",       ".",        "e9",      "0x",    "ms",   "\"",      "\"*?\"",
        "\\", "`", "\xc3", "u0", "tid", "fields.", "activity", "process", "level", "null", "duration"};
    struct event_type *type = create_type();
    uint64_t seed = 1, valid = 0;
    for (int round = 0; round < 100000; round++) {
        AUTO_BUFFER text = {0};
        for (uint64_t count = next_random(&seed) % 7; count > 0; count--)
            buffer_append_text(&text, PICK(pieces, &seed));
        struct error error;
        struct filter *filter = filter_compile("filter", buffer_text(&text), &error);
        require(filter || (error.column >= 1 && error.column <= text.length + 1), "%s", error.detail);
        struct bound_filter bound = filter_bind(filter, type);
        passes_noise(&bound, type, &seed, &(bool){false});
        bound_filter_clear(&bound);
        filter_release(filter);
        valid += filter != NULL;
    }
    ck_assert_uint_gt(valid, 1000);
    event_type_release(type);
}

START_TEST(a_payload_has_fields_exactly_when_it_fits_its_schema)
{
    struct event_type *type = create_type();
    struct filter *filter =
        filter_compile("filter", "(a ~ '*x' || c < a || !c) && b == null || b != null", &(struct error){0});
    struct filter *has_fields = filter_compile("filter", "b != null", &(struct error){0});
    struct bound_filter bound = filter_bind(has_fields, type), reads_texts = filter_bind(filter, type);
    uint64_t seed = 2, fitting = 0;
    for (int round = 0; round < 100000; round++) {
        bool fits, passes = passes_noise(&bound, type, &seed, &fits);
        require(passes == fits, "round %d", round);
        fitting += fits;
        require(passes_noise(&reads_texts, type, &seed, &fits), "round %d", round);
    }
    ck_assert_uint_gt(fitting, 1000);
    bound_filter_clear(&bound);
    bound_filter_clear(&reads_texts);
    filter_release(filter);
    filter_release(has_fields);
    event_type_release(type);
}

START_TEST(a_rate_limit_gives_one_second_at_once_and_then_its_rate)
{
    struct gate gate = {.sample = 1, .rate_limit = 100};
    uint64_t passed = 0;
    for (int64_t time = SECOND; time < 11 * SECOND; time += 100 * MICROSECOND)
        passed += gate_has_room(&gate, time, NULL);
    ck_assert(passed == 1099 || passed == 1100);
    passed = 0;
    for (int i = 0; i < 1000; i++)
        passed += gate_has_room(&gate, 3600 * SECOND, NULL);
    ck_assert_uint_eq(passed, 100);
    gate_clear(&gate);
}

START_TEST(a_rate_window_brackets_the_true_count)
{
    enum {
        EVENTS = 3000,
        LENGTH = 1600
    };
    static int64_t times[EVENTS];
    struct rate_window window = {.step = LENGTH / RATE_WINDOW_STEPS};
    uint64_t seed = 3;
    int64_t now = 1000000;
    for (size_t i = 0; i < EVENTS; i++) {
        now += (int64_t)(next_random(&seed) % (i % 200 ? 30 : 4000));
        times[i] = now - (int64_t)(i % 5 ? 0 : next_random(&seed) % 2000);
        rate_window_slide(&window, now);
        rate_window_add(&window, times[i]);
        uint64_t count = 0;
        for (size_t j = 0; j <= i; j++)
            count += times[j] > now - LENGTH;
        require(window.at_least <= count && count <= rate_window_at_most(&window), "event %zu", i);
    }
}

START_TEST(approximate_quantiles_hold_at_the_ends_of_each_type)
{
    static const struct field_value ladders[][5] = {
        {{RINGSIDE_TYPE_U64, {.number = 0}},
         {RINGSIDE_TYPE_U64, {.number = 255}},
         {RINGSIDE_TYPE_U64, {.number = 256}},
         {RINGSIDE_TYPE_U64, {.number = UINT64_C(1) << 63}},
         {RINGSIDE_TYPE_U64, {.number = UINT64_MAX}}},
        {{RINGSIDE_TYPE_I64, {.signed_number = INT64_MIN}},
         {RINGSIDE_TYPE_I64, {.signed_number = -128}},
         {RINGSIDE_TYPE_I64, {.signed_number = -1}},
         {RINGSIDE_TYPE_I64, {.signed_number = 0}},
         {RINGSIDE_TYPE_I64, {.signed_number = INT64_MAX}}},
        {{RINGSIDE_TYPE_F64, {.real = -INFINITY}},
         {RINGSIDE_TYPE_F64, {.real = -1e-300}},
         {RINGSIDE_TYPE_F64, {.real = -0.0}},
         {RINGSIDE_TYPE_F64, {.real = 1.7e308}},
         {RINGSIDE_TYPE_F64, {.real = INFINITY}}},
    };
    struct distribution distribution = {.type = ladders[_i][0].type, .memory = &(size_t){0}};
    for (int i = 0; i < 50000; i++)
        distribution_add(&distribution, &ladders[_i][i % 5]);
    ck_assert(distribution_error(&distribution) > 0);
    for (int step = 0; step < 5; step++) {
        struct field_value found = distribution_quantile(&distribution, 0.1 + 0.2 * step);
        long double exact = field_value_widen(&ladders[_i][step]), got = field_value_widen(&found);
        require(got == exact || fabsl(got - exact) <= 0.004 * fabsl(exact), "%Lg stands for %Lg", got, exact);
    }
    distribution_clear(&distribution);
}

void filters_tests(TCase *tests)
{
    tcase_add_test(tests, any_text_is_a_filter_or_an_error_with_a_column_inside_it);
    tcase_add_test(tests, a_payload_has_fields_exactly_when_it_fits_its_schema);
    tcase_add_test(tests, a_rate_limit_gives_one_second_at_once_and_then_its_rate);
    tcase_add_test(tests, a_rate_window_brackets_the_true_count);
    tcase_add_loop_test(tests, approximate_quantiles_hold_at_the_ends_of_each_type, 0, 3);
}

#include "proto/units.h"
#include "server/base/parse.h"
#include "server/json/values.h"
#include "tests/unit/suites.h"

static struct error error;

START_TEST(sizes_and_durations_read_as_users_type_them)
{
    uint64_t size;
    int64_t duration;
    static const char *const sizes[] = {"64M", "64m", " 64 MiB\r\n", "65536k", "67108864", "0.0625GB"};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        ck_assert_msg(parse_size(sizes[i], &size) && size == 64 * MIB, "%s", sizes[i]);
    static const char *const durations[] = {"1.5s", "1500MS", " 1500000 us ", "0.025m"};
    for (size_t i = 0; i < COUNT_OF(durations); i++)
        ck_assert_msg(parse_duration(durations[i], &duration) && duration == 1500 * MILLISECOND, "%s", durations[i]);

    static const char *const neither[] = {"", "M", "-1s", "1,5s", "1.2.3s", "1e3", "9999999999999999999", "1 s x"};
    for (size_t i = 0; i < COUNT_OF(neither); i++)
        ck_assert_msg(!parse_size(neither[i], &size) && !parse_duration(neither[i], &duration), "%s", neither[i]);
    ck_assert(!parse_duration("30", &duration) && !parse_size("999999999999G", &size));
}

START_TEST(addresses_need_their_prefix_and_must_fit)
{
    uint64_t address;
    ck_assert(parse_address("a", "0XffffFFFFffffFFFF", &address, &error) && address == UINT64_MAX);
    static const char *const bad[] = {"", "0x", "1234", "0x1g", "-0x1", " 0x1", "0x10000000000000000"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ck_assert_msg(!parse_address("a", bad[i], &address, &error), "%s", bad[i]);
}

START_TEST(times_read_back_from_what_libc_writes)
{
    uint64_t seed = 3;
    for (int i = 0; i < 20000; i++) {
        int64_t time = (int64_t)(next_random(&seed) >> 2), parsed;
        char text[JSON_SCALAR_ROOM];
        json_put_time(text, time, &(struct time_memo){0})[-1] = '\0';
        require(parse_time("t", text + 1, &parsed, &error) && parsed == time, "%s", text + 1);
    }
}

START_TEST(times_take_zones_and_refuse_days_that_do_not_exist)
{
    int64_t time;
    static const char *const same[] = {"2024-02-29T12:00:00.5Z", "2024-02-29t14:30:00.500+02:30",
                                       "2024-02-29T13:00:00.5 01:00", "2024-02-29 07:00:00.50000000099-05:00"};
    for (size_t i = 0; i < COUNT_OF(same); i++)
        ck_assert_msg(parse_time("t", same[i], &time, &error) && time == 1709208000 * SECOND + SECOND / 2, "%s",
                      same[i]);
    static const char *const bad[] = {
        "",           "2023-02-29T12:00:00Z", "2024-02-29T24:00:00Z", "2024-02-29T12:00:00",
        "2024-02-29", "2024-13-01T00:00:00Z", "2024-02-29T12:00:00.Z"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ck_assert_msg(!parse_time("t", bad[i], &time, &error), "%s", bad[i]);
}

void parsing_tests(TCase *tests)
{
    tcase_add_test(tests, sizes_and_durations_read_as_users_type_them);
    tcase_add_test(tests, addresses_need_their_prefix_and_must_fit);
    tcase_add_test(tests, times_read_back_from_what_libc_writes);
    tcase_add_test(tests, times_take_zones_and_refuse_days_that_do_not_exist);
}

#include <float.h>
#include <inttypes.h>
#include <stdio.h>

#include "server/json/values.h"
#include "tests/unit/suites.h"

static char text[1024];

static const char *ended(char *end)
{
    *end = '\0';
    return text;
}

START_TEST(digits_agree_with_printf)
{
    uint64_t seed = 1;
    for (int i = 0; i < 300000; i++) {
        uint64_t value = i < 100000 ? (uint64_t)i : next_random(&seed) >> i % 64;
        char expected[32];
        snprintf(expected, sizeof expected, "%" PRIu64, value);
        require(strcmp(ended(json_put_digits(text, value)), expected) == 0, "%s is not %s", text, expected);
    }
    for (uint64_t power = 10; power <= UINT64_MAX / 10; power *= 10) {
        ck_assert_uint_eq(strtoull(ended(json_put_digits(text, power)), NULL, 10), power);
        ck_assert_uint_eq(strtoull(ended(json_put_digits(text, power - 1)), NULL, 10), power - 1);
    }
}

START_TEST(floats_are_written_as_people_write_them)
{
    static const struct {
        double value;
        const char *text;
    } cases[] = {
        {9.5, "9.5"},       {100, "100"},
        {0.3, "0.3"},       {0.1 + 0.2, "0.30000000000000004"},
        {-0.0, "-0.0"},     {0.00001, "0.00001"},
        {1.5e-7, "1.5e-7"}, {1e16, "1e16"},
        {1e23, "1e23"},     {9007199254740992.0, "9007199254740992"},
        {5e-324, "5e-324"}, {-DBL_MAX, "-1.7976931348623157e308"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ck_assert_str_eq(ended(json_put_double(text, cases[i].value)), cases[i].text);
    ck_assert_str_eq(ended(json_put_float(text, 0.1F)), "0.1");
    ck_assert_str_eq(ended(json_put_float(text, FLT_MAX)), "3.4028235e38");
    ck_assert_str_eq(ended(json_put_float(text, FLT_TRUE_MIN)), "1e-45");
}

static int significant_digits(const char *number)
{
    int count = 0, zeros = 0;
    for (number += strspn(number, "-0."); *number && *number != 'e'; number++) {
        count += *number != '.';
        zeros = *number == '0' ? zeros + 1 : *number == '.' ? zeros : 0;
    }
    return count - zeros;
}

static double read_back(const char *number, bool narrow)
{
    return narrow ? strtof(number, NULL) : strtod(number, NULL);
}

static void check_shortest(double value, bool narrow)
{
    if (value == 0 || value - value != 0)
        return;
    ended(narrow ? json_put_float(text, (float)value) : json_put_double(text, value));
    require(read_back(text, narrow) == value, "%s does not read back as %a", text, value);
    char shorter[64];
    int digits = significant_digits(text);
    snprintf(shorter, sizeof shorter, "%.*e", MAX(digits - 2, 0), value);
    require(digits == 1 || read_back(shorter, narrow) != value, "%s is shorter than %s", shorter, text);
}

START_TEST(floats_read_back_and_none_shorter_does)
{
    uint64_t seed = 2;
    for (uint64_t i = 0; i < 60000; i++) {
        /* Every power of two and both its neighbours, and then random bits. */
        uint64_t wide = i < 3 * 2047 ? (i / 3 << 52) + i % 3 - 1 : next_random(&seed);
        uint32_t narrow = (uint32_t)(i < 3 * 255 ? (i / 3 << 23) + i % 3 - 1 : next_random(&seed));
        check_shortest(*(double *)memcpy(&(double){0}, &wide, sizeof wide), false);
        check_shortest(*(float *)memcpy(&(float){0}, &narrow, sizeof narrow), true);
    }
}

START_TEST(strings_are_escaped_wherever_the_byte_falls)
{
    static const char *const cases[][2] = {
        {"\"", "\\\""},
        {"\\", "\\\\"},
        {"\n", "\\n"},
        {"\x1f", "\\u001f"},
        {"\x7f", "\x7f"},
        {"é€😀", "é€😀"},
        {"\xc0\x80", "\ufffd\ufffd"},
        {"\xed\xa0\x80", "\ufffd\ufffd\ufffd"},
        {"\xf4\x90\x80\x80", "\ufffd\ufffd\ufffd\ufffd"},
        {"\xf0\x9f\x98", "\ufffd"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (int place = 0; place < 20; place++) {
            char given[64], expected[64];
            int length = snprintf(given, sizeof given, "%*s%s%*s", place, "", cases[i][0], 19 - place, "");
            snprintf(expected, sizeof expected, "\"%*s%s%*s\"", place, "", cases[i][1], 19 - place, "");
            ck_assert_str_eq(ended(json_put_string(text, given, (size_t)length)), expected);
        }
    }
    ck_assert_str_eq(ended(json_put_string(text, "a\0b", 3)), "\"a\\u0000b\"");
}

START_TEST(times_cross_a_second_in_either_direction)
{
    struct time_memo memo = {0};
    const int64_t new_year = 1767225600 * SECOND;
    ck_assert_str_eq(ended(json_put_time(text, new_year - 1, &memo)), "\"2025-12-31T23:59:59.999999999Z\"");
    ck_assert_str_eq(ended(json_put_time(text, new_year, &memo)), "\"2026-01-01T00:00:00.000000000Z\"");
    ck_assert_str_eq(ended(json_put_time(text, new_year - SECOND + 5, &memo)), "\"2025-12-31T23:59:59.000000005Z\"");
}

void json_values_tests(TCase *tests)
{
    tcase_add_test(tests, digits_agree_with_printf);
    tcase_add_test(tests, floats_are_written_as_people_write_them);
    tcase_add_test(tests, floats_read_back_and_none_shorter_does);
    tcase_add_test(tests, strings_are_escaped_wherever_the_byte_falls);
    tcase_add_test(tests, times_cross_a_second_in_either_direction);
}

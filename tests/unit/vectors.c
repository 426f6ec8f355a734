/* Each set of routines against the plainest way to get the same result, and so against the other. */
#include <inttypes.h>
#include <stdio.h>

#include "server/base/allocate.h"
#include "server/base/vectors.h"
#include "tests/unit/suites.h"

#define UNTOUCHED 0xa5

static const struct vector_routines *routines_of(int index)
{
    return index == 0 ? &portable_routines : vectors;
}

START_TEST(the_best_set_is_chosen)
{
    ck_assert_ptr_eq(vectors, vectors_of_processor() ? vectors_of_processor() : &portable_routines);
}

START_TEST(text_is_copied_up_to_its_first_special_byte)
{
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        size_t length = next_random(&seed) % 131, expected = 0;
        /* Of its exact size, so that a sanitizer sees a read past the end. */
        AUTO_FREE uint8_t *text = allocate(MAX(length, 1));
        for (size_t i = 0; i < length; i++) {
            uint64_t draw = next_random(&seed);
            text[i] = (uint8_t)(draw % length == 0 ? draw >> 32 : ']' + (draw >> 32) % 35);
        }
        while (expected < length && text[expected] >= 0x20 && text[expected] <= 0x7f && !strchr("\"\\", text[expected]))
            expected++;
        uint8_t copy[256];
        memset(copy, UNTOUCHED, sizeof copy);
        size_t copied = routines_of(_i)->copy_plain_text((char *)copy, text, length);
        require(copied == expected, "round %d: %zu bytes, not %zu", round, copied, expected);
        require(memcmp(copy, text, copied) == 0 && copy[length] == UNTOUCHED, "round %d: a wrong copy", round);
    }
}

static void check_decimal(const struct vector_routines *routines, uint64_t value, unsigned least)
{
    char expected[32], text[32] = {0};
    snprintf(expected, sizeof expected, "%0*" PRIu64, (int)least, value);
    size_t length = routines->put_decimal(text, value, least);
    require(length <= 16 && text[16] == '\0', "%s took over 16 bytes", expected);
    text[length] = '\0';
    require(strcmp(text, expected) == 0, "%s is not %s", text, expected);
}

START_TEST(digits_agree_with_printf)
{
    const uint64_t end = TEN_TO_THE_8 * TEN_TO_THE_8;
    uint64_t seed = 2;
    /* A division by multiplication goes wrong first just below a multiple of the divisor. */
    for (uint64_t fours = 0; fours < 10000; fours++)
        check_decimal(routines_of(_i), (fours * 10000 + 9999) * TEN_TO_THE_8 + fours * 10000, 1);
    for (unsigned round = 0; round < 40000; round++)
        check_decimal(routines_of(_i), (next_random(&seed) % end) >> round % 55, 1 + round % 16);
    for (unsigned round = 0; round < 2000; round++) {
        char expected[32], text[32] = {0};
        uint64_t value = next_random(&seed);
        snprintf(expected, sizeof expected, "%016" PRIx64, __builtin_bswap64(value));
        routines_of(_i)->put_hex(text, &value);
        require(strcmp(text, expected) == 0, "%s is not %s", text, expected);
    }
}

START_TEST(columns_of_any_length_are_taken_apart)
{
    const struct vector_routines *routines = routines_of(_i);
    uint64_t seed = 3;
    for (unsigned round = 0; round < 2000; round++) {
        size_t count = 1 + next_random(&seed) % 150;
        AUTO_FREE uint64_t *values = allocate(count * sizeof *values);
        uint64_t differences[151], bits = 0, difference_bits = 0;
        uint8_t plane[151];
        /* With few bits set, one value that is left out shows in the OR. */
        for (size_t i = 0; i < count; i++) {
            uint64_t draw = next_random(&seed);
            bits |= values[i] = round % 2 || draw % count == 0 ? draw : 0;
        }
        differences[count] = plane[count] = UNTOUCHED;
        uint64_t claimed_bits = routines->take_differences(differences, values, count);
        routines->split_plane(plane, values, count, round / 2 % 8);
        for (size_t i = 0; i < count; i++) {
            uint64_t step = values[i] - values[i ? i - 1 : 0], expected = (int64_t)step < 0 ? ~step * 2 + 1 : step * 2;
            difference_bits |= expected;
            require(differences[i] == expected, "round %u: difference %zu", round, i);
            require(plane[i] == ((const uint8_t *)&values[i])[round / 2 % 8], "round %u: byte %zu", round, i);
        }
        require(differences[count] == UNTOUCHED && plane[count] == UNTOUCHED, "round %u wrote too far", round);
        require(claimed_bits == difference_bits && routines->combine_bits(values, count) == bits, "round %u", round);
    }
}

START_TEST(bounds_are_found_wherever_the_order_breaks)
{
    uint64_t seed = 4;
    for (unsigned round = 0; round < 3000; round++) {
        size_t count = round % 23;
        int64_t values[23], least = INT64_MAX, greatest = INT64_MIN, found[2];
        for (size_t i = 0; i < count; i++) {
            uint64_t draw = next_random(&seed);
            values[i] = draw % (count + 1) == 0 ? (int64_t)draw : (int64_t)i - 5;
            least = MIN(least, values[i]);
            greatest = MAX(greatest, values[i]);
        }
        routines_of(_i)->find_bounds(values, count, &found[0], &found[1]);
        require(found[0] == least && found[1] == greatest, "round %u", round);
    }
}

void vectors_tests(TCase *tests)
{
    tcase_add_test(tests, the_best_set_is_chosen);
    tcase_add_loop_test(tests, text_is_copied_up_to_its_first_special_byte, 0, 2);
    tcase_add_loop_test(tests, digits_agree_with_printf, 0, 2);
    tcase_add_loop_test(tests, columns_of_any_length_are_taken_apart, 0, 2);
    tcase_add_loop_test(tests, bounds_are_found_wherever_the_order_breaks, 0, 2);
}

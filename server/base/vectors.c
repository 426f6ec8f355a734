#include "server/base/vectors.h"

/* Loops that go this many values at a time are turned into whatever vector code every processor of the kind has. */
#define LANES 16

uint32_t digit_triples[1000];

/* The high bit of the first byte that is not plain text, and maybe of later ones. */
static inline uint64_t special_bytes(uint64_t word)
{
    uint64_t quotes = word ^ EVERY_BYTE('"'), backslashes = word ^ EVERY_BYTE('\\');
    uint64_t borrows = (word - EVERY_BYTE(' ')) | (quotes - EVERY_BYTE(1)) | (backslashes - EVERY_BYTE(1));
    return (borrows | word) & EVERY_BYTE(0x80);
}

static size_t copy_plain_text(char *to, const uint8_t *text, size_t length)
{
    size_t done = 0;
    if (length < 8) {
        for (; done < length && is_plain_text(text[done]); done++)
            to[done] = (char)text[done];
        return done;
    }
    /* The last word overlaps the one before it. */
    for (;; done = MIN(done + 8, length - 8)) {
        uint64_t word;
        memcpy(&word, text + done, 8);
        memcpy(to + done, &word, 8);
        uint64_t special = special_bytes(word);
        if (special)
            return done + (size_t)__builtin_ctzll(special) / 8;
        if (done + 8 == length)
            return length;
    }
}

static size_t put_decimal(char *to, uint64_t value, unsigned least)
{
    uint32_t high = (uint32_t)(value / TEN_TO_THE_8), low = (uint32_t)(value % TEN_TO_THE_8);
    if (high == 0 && least <= 8)
        return (size_t)(put_short_decimal(to, low, least) - to);
    return (size_t)(put_short_decimal(put_short_decimal(to, high, MAX(least, 9) - 8), low, 8) - to);
}

static void put_hex(char *to, const void *bytes)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < 8; i++) {
        uint8_t byte = ((const uint8_t *)bytes)[i];
        to[2 * i] = digits[byte >> 4];
        to[2 * i + 1] = digits[byte & 15];
    }
}

static uint64_t take_differences(uint64_t *restrict differences, const uint64_t *restrict values, size_t count)
{
    uint64_t bits = differences[0] = 0;
#pragma GCC unroll 4
    for (size_t i = 1; i < count; i++)
        bits |= differences[i] = zigzag(values[i] - values[i - 1]);
    return bits;
}

static uint64_t combine_bits(const uint64_t *values, size_t count)
{
    uint64_t bits = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        bits |= values[i];
    return bits;
}

static void find_bounds(const int64_t *restrict values, size_t count, int64_t *restrict least,
                        int64_t *restrict greatest)
{
    *least = INT64_MAX;
    *greatest = INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        *least = MIN(*least, values[i]);
        *greatest = MAX(*greatest, values[i]);
    }
}

static void split_plane(uint8_t *restrict plane, const uint64_t *restrict values, size_t count, unsigned byte)
{
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            plane[i + lane] = (uint8_t)(values[i + lane] >> 8 * byte);
    for (; i < count; i++)
        plane[i] = (uint8_t)(values[i] >> 8 * byte);
}

const struct vector_routines portable_routines = {
    copy_plain_text, put_decimal, put_hex, take_differences, combine_bits, find_bounds, split_plane,
};

const struct vector_routines *vectors = &portable_routines;

__attribute__((constructor)) static void prepare(void)
{
    for (uint32_t number = 0; number < COUNT_OF(digit_triples); number++)
        digit_triples[number] = ('0' + number / 100) | ('0' + number / 10 % 10) << 8 | ('0' + number % 10) << 16;
    const struct vector_routines *better = vectors_of_processor();
    if (better)
        vectors = better;
}

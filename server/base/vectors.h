/*
 * The inner loops of encoding, each in portable C and with vector instructions. The best set that the processor has is
 * chosen when the program starts, and all sets give the same results. Any thread.
 */
#ifndef SERVER_BASE_VECTORS_H
#define SERVER_BASE_VECTORS_H

#include <string.h>

#include "proto/basics.h"

struct vector_routines {
    /*
     * Copies text up to its first control character, quote, backslash or byte that is not ASCII, and returns that
     * length. It may write up to `length` bytes.
     */
    size_t (*copy_plain_text)(char *to, const uint8_t *text, size_t length);

    /* For a value below 10^16: writes 16 bytes that begin with its digits, `least` or more. Returns how many. */
    size_t (*put_decimal)(char *to, uint64_t value, unsigned least);

    /* Two lower-case digits for each of eight bytes. */
    void (*put_hex)(char *to, const void *bytes);

    /* Each value less the one before it, in zigzag form; the first is 0. `count` is not 0. Returns them all ORed. */
    uint64_t (*take_differences)(uint64_t *differences, const uint64_t *values, size_t count);
    uint64_t (*combine_bits)(const uint64_t *values, size_t count);

    /* Of no values, `least` is greater than `greatest`. */
    void (*find_bounds)(const int64_t *values, size_t count, int64_t *least, int64_t *greatest);

    /* One byte of each value; 0 is the lowest. */
    void (*split_plane)(uint8_t *plane, const uint64_t *values, size_t count, unsigned byte);
};

extern const struct vector_routines portable_routines;

/* The chosen set. */
extern const struct vector_routines *vectors;

/* NULL if the processor has nothing better than the portable set. */
const struct vector_routines *vectors_of_processor(void);

/* ---- What is too little for a vector ---- */

#define EVERY_BYTE(value) (UINT64_C(0x0101010101010101) * (value))
#define TEN_TO_THE_8 UINT64_C(100000000)

/* The three digits of each number, as text, first digit lowest. Filled when the program starts. */
extern uint32_t digit_triples[1000];

/* For a value below 10^8: writes 8 bytes that begin with its digits, `least` or more. Returns the place after those. */
static inline char *put_short_decimal(char *at, uint32_t value, unsigned least)
{
    uint32_t millions = value / 1000000, thousands = value / 1000;
    uint64_t text = digit_triples[millions] >> 8 | (uint64_t)digit_triples[thousands - millions * 1000] << 16 |
                    (uint64_t)digit_triples[value - thousands * 1000] << 40;
    unsigned zeros = (unsigned)__builtin_ctzll((text ^ EVERY_BYTE('0')) | UINT64_C(1) << (64 - 8 * least)) / 8;
    text >>= 8 * zeros;
    memcpy(at, &text, 8);
    return at + 8 - zeros;
}

/* Writes a byte more than that. */
static inline char *put_nine_digits(char *at, uint32_t value)
{
    uint32_t millions = value / 1000000, thousands = value / 1000;
    memcpy(at, &digit_triples[millions], 4);
    memcpy(at + 3, &digit_triples[thousands - millions * 1000], 4);
    memcpy(at + 6, &digit_triples[value - thousands * 1000], 4);
    return at + 9;
}

static inline bool is_plain_text(uint8_t byte)
{
    return byte >= ' ' && byte < 0x80 && byte != '"' && byte != '\\';
}

static inline uint64_t zigzag(uint64_t difference)
{
    return difference << 1 ^ (0 - (difference >> 63));
}

#endif

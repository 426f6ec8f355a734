/*
 * Shortest decimals, by Giulietti's Schubfach method: scale the value's rounding interval by a power of ten so that it
 * holds at most one multiple of ten, and at least one integer. printf has no such format, and trying precisions in
 * turn costs as much as twenty whole events.
 */
#include <pthread.h>

#include "server/json/values.h"

#define LEAST_POWER (-292)
#define GREATEST_POWER 324
#define BIG_WORDS 20

/* The first 128 bits of each power of ten, rounded up. */
static __uint128_t powers_of_ten[GREATEST_POWER - LEAST_POWER + 1];

static __uint128_t leading_bits(const uint64_t number[BIG_WORDS], bool inexact)
{
    int top = BIG_WORDS * 64 - 1;
    while (!(number[top / 64] >> top % 64 & 1))
        top--;
    __uint128_t bits = 0;
    for (int bit = top; bit > top - 128; bit--)
        bits = bits << 1 | (bit >= 0 ? number[bit / 64] >> bit % 64 & 1 : 0);
    for (int bit = top - 128; bit >= 0 && !inexact; bit--)
        inexact = number[bit / 64] >> bit % 64 & 1;
    return bits + inexact;
}

static void compute_powers(void)
{
    uint64_t product[BIG_WORDS] = {1}, quotient[BIG_WORDS] = {[BIG_WORDS - 1] = UINT64_C(1) << 63};
    for (int power = 0; power <= GREATEST_POWER; power++) {
        powers_of_ten[power - LEAST_POWER] = leading_bits(product, false);
        __uint128_t carry = 0;
        for (int i = 0; i < BIG_WORDS; i++, carry >>= 64)
            product[i] = (uint64_t)(carry += (__uint128_t)product[i] * 10);
    }
    for (int power = -1; power >= LEAST_POWER; power--) {
        __uint128_t remainder = 0;
        for (int i = BIG_WORDS - 1; i >= 0; i--, remainder %= 10)
            quotient[i] = (uint64_t)((remainder = remainder << 64 | quotient[i]) / 10);
        powers_of_ten[power - LEAST_POWER] = leading_bits(quotient, true);
    }
}

/* The product's integer part, made odd if there is a fraction, so that comparisons with even numbers stay exact. */
static uint64_t scale(__uint128_t power, uint64_t value)
{
    __uint128_t product = (power >> 64) * value + ((__uint128_t)(uint64_t)power * value >> 64);
    return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

struct decimal {
    uint64_t digits;
    int exponent;
};

/* For significand * 2^exponent. Below a power of two the next value is only half as far: `lopsided`. */
static struct decimal shortest_decimal(uint64_t significand, int exponent, bool lopsided)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, compute_powers);

    /* In fixed point: log10(2), log10(4/3), and log2(10). */
    int power = (exponent * 1262611 - (lopsided ? 524031 : 0)) >> 22;
    int shift = exponent + (-power * 1741647 >> 19) + 1;
    __uint128_t factor = powers_of_ten[-power - LEAST_POWER];

    /* All three are in quarters. An even significand wins ties when read back, so its interval is closed. */
    uint64_t open = significand & 1;
    uint64_t low = scale(factor, (4 * significand - 2 + lopsided) << shift) + open;
    uint64_t value = scale(factor, 4 * significand << shift);
    uint64_t high = scale(factor, (4 * significand + 2) << shift) - open;

    uint64_t below = value / 4, tens = below / 10;
    bool ten_below_fits = low <= 40 * tens, ten_above_fits = 40 * (tens + 1) <= high;
    if (tens > 0 && ten_below_fits != ten_above_fits)
        return (struct decimal){tens + ten_above_fits, power + 1};
    bool below_fits = low <= 4 * below, above_fits = 4 * (below + 1) <= high;
    bool above_is_nearer = value % 4 > 2 || (value % 4 == 2 && below % 2 == 1);
    return (struct decimal){below + (below_fits != above_fits ? above_fits : above_is_nearer), power};
}

/* From 1e16 on there is an exponent, so that no reader takes the rounded digits for an exact integer. */
static char *put_decimal(char *at, struct decimal decimal)
{
    char digits[JSON_SCALAR_ROOM];
    int count = (int)(json_put_digits(digits, decimal.digits) - digits), point = count + decimal.exponent;
    while (digits[count - 1] == '0')
        count--;
    bool scientific = point > 16 || point < -4;
    int whole = scientific ? 1 : MAX(point, 0);
    for (int i = 0; i < MAX(whole, 1); i++)
        *at++ = (char)(i < MIN(whole, count) ? digits[i] : '0');
    if (count > whole) {
        *at++ = '.';
        for (int i = scientific ? 0 : point; i < 0; i++)
            *at++ = '0';
        at = mempcpy(at, digits + whole, (size_t)(count - whole));
    }
    if (!scientific)
        return at;
    *at++ = 'e';
    return json_put_signed(at, point - 1);
}

static char *put_binary(char *at, uint64_t bits, int fraction_bits, int exponent_bits)
{
    int top_exponent = (1 << exponent_bits) - 1, exponent = (int)(bits >> fraction_bits) & top_exponent;
    uint64_t hidden_bit = UINT64_C(1) << fraction_bits, fraction = bits & (hidden_bit - 1);
    bool negative = bits >> (fraction_bits + exponent_bits);
    if (exponent == top_exponent)
        return stpcpy(at, fraction ? "\"NaN\"" : negative ? "\"-Infinity\"" : "\"Infinity\"");
    /* Some readers take "-0" for the integer 0. */
    if (exponent == 0 && fraction == 0)
        return stpcpy(at, negative ? "-0.0" : "0");
    *at = '-';
    return put_decimal(at + negative, shortest_decimal(exponent ? hidden_bit | fraction : fraction,
                                                       MAX(exponent, 1) - top_exponent / 2 - fraction_bits,
                                                       !fraction && exponent > 1));
}

char *json_put_double(char *at, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return put_binary(at, bits, 52, 11);
}

char *json_put_float(char *at, float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return put_binary(at, bits, 23, 8);
}

/* The routines of vectors.h for AVX2. What is too short for a vector is left to the portable ones. */
#include "server/base/vectors.h"

#ifdef __x86_64__

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))

AVX2 static inline __m256i load(const void *from)
{
    return _mm256_loadu_si256(from);
}

/* A bit for each byte that is not plain text. As signed numbers, bytes beyond ASCII are below the space too. */
AVX2 static inline uint32_t special_bytes(__m256i text)
{
    __m256i quotes = _mm256_cmpeq_epi8(text, _mm256_set1_epi8('"'));
    __m256i backslashes = _mm256_cmpeq_epi8(text, _mm256_set1_epi8('\\'));
    __m256i others = _mm256_cmpgt_epi8(_mm256_set1_epi8(' '), text);
    return (uint32_t)_mm256_movemask_epi8(_mm256_or_si256(_mm256_or_si256(quotes, backslashes), others));
}

/* For 16 to 32 bytes, as two halves that overlap. */
AVX2 static inline size_t copy_short_plain_text(char *to, const uint8_t *text, size_t length)
{
    size_t second = length - 16;
    __m256i halves = _mm256_loadu2_m128i((const void *)(text + second), (const void *)text);
    _mm256_storeu2_m128i((void *)(to + second), (void *)to, halves);
    uint32_t special = special_bytes(halves);
    return (size_t)__builtin_ctzll((special & 0xffff) | special >> 16 << second | UINT64_C(1) << length);
}

AVX2 static size_t copy_plain_text(char *to, const uint8_t *text, size_t length)
{
    if (length < 16)
        return portable_routines.copy_plain_text(to, text, length);
    if (length <= 32)
        return copy_short_plain_text(to, text, length);
    for (size_t done = 0;; done = MIN(done + 32, length - 32)) {
        __m256i bytes = load(text + done);
        _mm256_storeu_si256((void *)(to + done), bytes);
        uint32_t special = special_bytes(bytes);
        if (special)
            return done + (size_t)__builtin_ctz(special);
        if (done + 32 == length)
            return length;
    }
}

/* Splits the value into eights of digits, fours, twos and ones. Each division is a multiplication, on all lanes. */
AVX2 static size_t put_decimal(char *to, uint64_t value, unsigned least)
{
    static const uint8_t places[32] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    __m128i eights = _mm_set_epi64x((int64_t)(value % TEN_TO_THE_8), (int64_t)(value / TEN_TO_THE_8));
    __m128i high = _mm_srli_epi64(_mm_mul_epu32(eights, _mm_set1_epi64x(109951163)), 40);
    __m128i low = _mm_sub_epi64(eights, _mm_mul_epu32(high, _mm_set1_epi64x(10000)));
    __m128i fours = _mm_or_si128(high, _mm_slli_epi64(low, 32));

    high = _mm_srli_epi16(_mm_mulhi_epu16(fours, _mm_set1_epi32(5243)), 3);
    low = _mm_sub_epi16(fours, _mm_mullo_epi16(high, _mm_set1_epi32(100)));
    __m128i twos = _mm_or_si128(high, _mm_slli_epi32(low, 16));

    high = _mm_mulhi_epu16(twos, _mm_set1_epi16(6554));
    low = _mm_sub_epi16(twos, _mm_mullo_epi16(high, _mm_set1_epi16(10)));
    __m128i digits = _mm_or_si128(high, _mm_slli_epi16(low, 8));

    unsigned nonzero = (unsigned)_mm_movemask_epi8(_mm_cmpgt_epi8(digits, _mm_setzero_si128()));
    size_t zeros = (size_t)__builtin_ctz(nonzero | 1U << (16 - least));
    digits = _mm_shuffle_epi8(digits, _mm_loadu_si128((const void *)(places + zeros)));
    _mm_storeu_si128((void *)to, _mm_or_si128(digits, _mm_set1_epi8('0')));
    return 16 - zeros;
}

AVX2 static void put_hex(char *to, const void *bytes)
{
    __m128i eight = _mm_loadl_epi64(bytes);
    __m128i nibbles = _mm_and_si128(_mm_unpacklo_epi8(_mm_srli_epi64(eight, 4), eight), _mm_set1_epi8(15));
    _mm_storeu_si128((void *)to, _mm_shuffle_epi8(_mm_loadu_si128((const void *)"0123456789abcdef"), nibbles));
}

AVX2 static inline uint64_t combine_lanes(__m256i lanes)
{
    __m128i two = _mm_or_si128(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256(lanes, 1));
    return (uint64_t)(_mm_cvtsi128_si64(two) | _mm_extract_epi64(two, 1));
}

AVX2 static uint64_t take_differences(uint64_t *differences, const uint64_t *values, size_t count)
{
    size_t done = MIN(count, 4 + count % 4);
    uint64_t first_bits = portable_routines.take_differences(differences, values, done);
    __m256i bits = _mm256_setzero_si256();
    for (; done < count; done += 4) {
        __m256i step = _mm256_sub_epi64(load(values + done), load(values + done - 1));
        step = _mm256_xor_si256(_mm256_add_epi64(step, step), _mm256_cmpgt_epi64(_mm256_setzero_si256(), step));
        _mm256_storeu_si256((void *)(differences + done), step);
        bits = _mm256_or_si256(bits, step);
    }
    return first_bits | combine_lanes(bits);
}

AVX2 static uint64_t combine_bits(const uint64_t *values, size_t count)
{
    size_t done = count % 8;
    uint64_t first_bits = portable_routines.combine_bits(values, done);
    __m256i bits = _mm256_setzero_si256();
    for (; done < count; done += 8)
        bits = _mm256_or_si256(bits, _mm256_or_si256(load(values + done), load(values + done + 4)));
    return first_bits | combine_lanes(bits);
}

/* The values are times, and nearly always in order. Seeing that takes no chain from one step to the next. */
AVX2 static void find_bounds(const int64_t *values, size_t count, int64_t *least, int64_t *greatest)
{
    __m256i descents = _mm256_setzero_si256();
    for (size_t done = 1; count > 4 && done < count; done += 4) {
        const int64_t *four = values + MIN(done, count - 4);
        descents = _mm256_or_si256(descents, _mm256_cmpgt_epi64(load(four - 1), load(four)));
    }
    if (count <= 4 || combine_lanes(descents)) {
        portable_routines.find_bounds(values, count, least, greatest);
        return;
    }
    *least = values[0];
    *greatest = values[count - 1];
}

/* Of eight vectors, each gives two bytes to each half of the result, and then the halves are interleaved. */
AVX2 static void split_plane(uint8_t *plane, const uint64_t *values, size_t count, unsigned byte)
{
    size_t done = count % 32;
    portable_routines.split_plane(plane, values, done, byte);
    __m256i pairs = _mm256_setr_epi16(0, 1, 2, 3, 4, 5, 6, 7, 0, 1, 2, 3, 4, 5, 6, 7), picks[8];
    for (short i = 0; i < 8; i++)
        picks[i] = _mm256_blendv_epi8(_mm256_set1_epi8(-1), _mm256_set1_epi16((short)(byte | (byte + 8) << 8)),
                                      _mm256_cmpeq_epi16(pairs, _mm256_set1_epi16(i)));
    for (; done < count; done += 32) {
        __m256i bytes = _mm256_setzero_si256();
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++)
            bytes = _mm256_or_si256(bytes, _mm256_shuffle_epi8(load(values + done + 4 * i), picks[i]));
        __m128i first = _mm256_castsi256_si128(bytes), second = _mm256_extracti128_si256(bytes, 1);
        _mm_storeu_si128((void *)(plane + done), _mm_unpacklo_epi16(first, second));
        _mm_storeu_si128((void *)(plane + done + 16), _mm_unpackhi_epi16(first, second));
    }
}

const struct vector_routines *vectors_of_processor(void)
{
    static const struct vector_routines routines = {
        copy_plain_text, put_decimal, put_hex, take_differences, combine_bits, find_bounds, split_plane,
    };
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") ? &routines : NULL;
}

#else

const struct vector_routines *vectors_of_processor(void)
{
    return NULL;
}

#endif

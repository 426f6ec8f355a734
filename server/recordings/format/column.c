#include "server/recordings/format/column.h"

#include "server/base/protobuf.h"
#include "server/base/vectors.h"

/* The first byte of a column is its width, with this bit. */
#define AS_DIFFERENCES 0x10

#define SAMPLES 64
#define SEAM_BYTES 2048

/* Planes are joined this many values at a time, which the compiler turns into vector code. */
#define LANES 16

static inline uint64_t unzigzag(uint64_t number)
{
    return number >> 1 ^ (0 - (number & 1));
}

static inline unsigned bits_of(uint64_t number)
{
    return number ? 64 - (unsigned)__builtin_clzll(number) : 0;
}

/* Differences blur a small set of values, so they must save over a bit each. */
static bool differences_pay(const uint64_t *values, size_t count)
{
    size_t plain = 0, differences = 0;
    for (size_t i = 1; i < count; i += count / SAMPLES | 1) {
        plain += bits_of(values[i]);
        differences += bits_of(zigzag(values[i] - values[i - 1])) + 1;
    }
    return differences < plain;
}

void column_mark_seam(struct block_body *body)
{
    size_t last = body->seams.count ? body->seams.items[body->seams.count - 1] : 0;
    if (body->bytes.length - last >= SEAM_BYTES)
        ARRAY_APPEND(&body->seams, body->bytes.length);
}

static void join_plane(uint64_t *restrict numbers, const uint8_t *restrict plane, size_t count, unsigned shift)
{
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            numbers[i + lane] |= (uint64_t)plane[i + lane] << shift;
    for (; i < count; i++)
        numbers[i] |= (uint64_t)plane[i] << shift;
}

void column_write(struct block_body *body, const uint64_t *values, size_t count, uint64_t *scratch)
{
    bool as_differences = differences_pay(values, count);
    uint64_t all_bits =
        as_differences ? vectors->take_differences(scratch, values, count) : vectors->combine_bits(values, count);
    unsigned width = (bits_of(all_bits) + 7) / 8;
    buffer_append(&body->bytes, &(uint8_t){(uint8_t)(width | (as_differences ? AS_DIFFERENCES : 0))}, 1);
    if (as_differences)
        protobuf_packed(&body->bytes, values[0]);
    for (unsigned plane = 0; plane < width; plane++) {
        vectors->split_plane((uint8_t *)buffer_reserve(&body->bytes, count), as_differences ? scratch : values, count,
                             plane);
        body->bytes.length += count;
        column_mark_seam(body);
    }
}

void column_write_constant(struct block_body *body, uint64_t value)
{
    buffer_append(&body->bytes, &(uint8_t){AS_DIFFERENCES}, 1);
    protobuf_packed(&body->bytes, value);
}

void column_read(struct byte_reader *reader, uint64_t *values, size_t count)
{
    uint64_t form = read_number(reader, 1), width = form & ~(uint64_t)AS_DIFFERENCES;
    uint64_t previous = form & AS_DIFFERENCES ? read_varint(reader) : 0;
    reader->failed |= width > sizeof *values;
    const uint8_t *planes = read_bytes(reader, width * count);
    if (reader->failed)
        return;
    memset(values, 0, count * sizeof *values);
    for (unsigned plane = 0; plane < width; plane++)
        join_plane(values, planes + plane * count, count, 8 * plane);
    for (size_t i = 0; (form & AS_DIFFERENCES) && i < count; i++)
        values[i] = previous += unzigzag(values[i]);
}

/* Bounded reading and unbounded writing of unaligned little-endian data. */
#ifndef PROTO_BYTES_H
#define PROTO_BYTES_H

#include <string.h>

#include "proto/basics.h"

/* After one read past the end every read fails, so a caller checks `failed` once. */
struct byte_reader {
    const uint8_t *at;
    size_t left;
    bool failed;
};

static inline struct byte_reader byte_reader_of(const void *bytes, size_t size)
{
    return (struct byte_reader){.at = bytes, .left = size};
}

/* NULL past the end. */
static inline const void *read_bytes(struct byte_reader *reader, size_t size)
{
    if (reader->failed || size > reader->left) {
        reader->failed = true;
        return NULL;
    }
    const uint8_t *bytes = reader->at;
    reader->at += size;
    reader->left -= size;
    return bytes;
}

/* An unsigned number of up to 8 bytes; 0 past the end. */
static inline uint64_t read_number(struct byte_reader *reader, size_t size)
{
    uint64_t value = 0;
    const void *bytes = read_bytes(reader, size);
    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

/* Seven bits a byte, the lowest first. */
static inline uint64_t read_varint(struct byte_reader *reader)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = read_number(reader, 1);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    reader->failed = true;
    return 0;
}

/* A string that ends in a NUL; "" past the end, or if it is longer than `max_length`. */
static inline const char *read_string(struct byte_reader *reader, size_t max_length)
{
    size_t length = reader->failed ? 0 : strnlen((const char *)reader->at, reader->left);
    reader->failed |= length > max_length;
    const char *text = read_bytes(reader, length + 1);
    return text ? text : "";
}

/* The writers return the place after what they wrote. */
static inline uint8_t *put_bytes(uint8_t *at, const void *bytes, size_t size)
{
    memcpy(at, bytes, size);
    return at + size;
}

static inline uint8_t *put_number(uint8_t *at, uint64_t value, size_t size)
{
    return put_bytes(at, &value, size);
}

static inline uint8_t *put_string(uint8_t *at, const char *text)
{
    return put_bytes(at, text, strlen(text) + 1);
}

#endif

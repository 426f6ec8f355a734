/* Writing and reading Protocol Buffers' wire format, for pprof, Perfetto and OTLP. Any thread. */
#ifndef SERVER_BASE_PROTOBUF_H
#define SERVER_BASE_PROTOBUF_H

#include "server/base/buffer.h"

#define MEDIA_PROTOBUF "application/x-protobuf"

#define PROTOBUF_VARINT_ROOM 10

enum protobuf_wire_type {
    PROTOBUF_VARINT = 0,
    PROTOBUF_FIXED64 = 1,
    PROTOBUF_DELIMITED = 2,
    PROTOBUF_FIXED32 = 5,
};

static inline char *protobuf_put_varint(char *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (char)(value | 0x80);
    *at++ = (char)value;
    return at;
}

/* Writes the tag, and leaves `room` after it. */
static inline char *protobuf_put_tag(struct buffer *out, unsigned field, enum protobuf_wire_type type, size_t room)
{
    return protobuf_put_varint(buffer_reserve(out, PROTOBUF_VARINT_ROOM + room), field << 3 | type);
}

/* For bool, enums, and int32 to uint64; cast a negative number from int64_t. */
static inline void protobuf_varint(struct buffer *out, unsigned field, uint64_t value)
{
    buffer_end_at(out, protobuf_put_varint(protobuf_put_tag(out, field, PROTOBUF_VARINT, PROTOBUF_VARINT_ROOM), value));
}

static inline void protobuf_fixed64(struct buffer *out, unsigned field, uint64_t value)
{
    buffer_end_at(out, mempcpy(protobuf_put_tag(out, field, PROTOBUF_FIXED64, sizeof value), &value, sizeof value));
}

static inline void protobuf_double(struct buffer *out, unsigned field, double value)
{
    buffer_end_at(out, mempcpy(protobuf_put_tag(out, field, PROTOBUF_FIXED64, sizeof value), &value, sizeof value));
}

void protobuf_bytes(struct buffer *out, unsigned field, const void *bytes, size_t size);

/* Invalid UTF-8 becomes U+FFFD, since many readers refuse a whole message for it. */
void protobuf_text(struct buffer *out, unsigned field, const void *text, size_t length);

static inline void protobuf_string(struct buffer *out, unsigned field, const char *text)
{
    protobuf_text(out, field, text, strlen(text));
}

/* Opens a nested message or a packed list. Give what it returns to protobuf_end. */
static inline size_t protobuf_begin(struct buffer *out, unsigned field)
{
    buffer_end_at(out, protobuf_put_tag(out, field, PROTOBUF_DELIMITED, 1) + 1);
    return out->length;
}

void protobuf_end_long(struct buffer *out, size_t start);

static inline void protobuf_end(struct buffer *out, size_t start)
{
    if (out->length - start < 0x80)
        out->bytes[start - 1] = (char)(out->length - start);
    else
        protobuf_end_long(out, start);
}

/* One number of a packed list. */
static inline void protobuf_packed(struct buffer *out, uint64_t value)
{
    buffer_end_at(out, protobuf_put_varint(buffer_reserve(out, PROTOBUF_VARINT_ROOM), value));
}

/* Untrusted bytes that are yet to be read. */
struct protobuf_reader {
    const uint8_t *at;
    size_t left;
};

struct protobuf_field {
    uint64_t number;
    uint64_t value;                  /* of a varint, else 0 */
    struct protobuf_reader contents; /* of any other field, else empty */
};

/* False at the end, and where the bytes are no message. */
bool protobuf_next(struct protobuf_reader *reader, struct protobuf_field *field);

#endif

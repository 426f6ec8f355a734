#include "server/base/protobuf.h"

#include "proto/utf8.h"

void protobuf_bytes(struct buffer *out, unsigned field, const void *bytes, size_t size)
{
    char *at = protobuf_put_varint(protobuf_put_tag(out, field, PROTOBUF_DELIMITED, PROTOBUF_VARINT_ROOM + size), size);
    buffer_end_at(out, size > 0 ? mempcpy(at, bytes, size) : at);
}

void protobuf_text(struct buffer *out, unsigned field, const void *text, size_t length)
{
    size_t start = protobuf_begin(out, field);
    char *at = buffer_reserve(out, 3 * length);
    const uint8_t *from = text;
    for (size_t done = 0; done < length;) {
        if (from[done] < 0x80) {
            *at++ = (char)from[done++];
            continue;
        }
        bool valid;
        size_t size = utf8_sequence(from + done, length - done, &valid);
        at = valid ? mempcpy(at, from + done, size) : mempcpy(at, UTF8_REPLACEMENT, 3);
        done += size;
    }
    buffer_end_at(out, at);
    protobuf_end(out, start);
}

/* One byte was left for the length, which needs more. */
void protobuf_end_long(struct buffer *out, size_t start)
{
    char length[PROTOBUF_VARINT_ROOM];
    size_t size = out->length - start, extra = (size_t)(protobuf_put_varint(length, size) - length) - 1;
    buffer_reserve(out, extra);
    memmove(out->bytes + start + extra, out->bytes + start, size);
    memcpy(out->bytes + start - 1, length, extra + 1);
    out->length += extra;
}

static bool take_varint(struct protobuf_reader *reader, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && reader->left > 0; shift += 7) {
        uint8_t byte = *reader->at++;
        reader->left--;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

bool protobuf_next(struct protobuf_reader *reader, struct protobuf_field *field)
{
    uint64_t tag, size;
    if (!take_varint(reader, &tag))
        return false;
    *field = (struct protobuf_field){.number = tag >> 3};
    unsigned type = tag & 7;
    if (type == PROTOBUF_VARINT)
        return take_varint(reader, &field->value);
    if (type == PROTOBUF_FIXED64 || type == PROTOBUF_FIXED32)
        size = type == PROTOBUF_FIXED64 ? 8 : 4;
    else if (type != PROTOBUF_DELIMITED || !take_varint(reader, &size))
        return false;
    if (size > reader->left)
        return false;
    field->contents = (struct protobuf_reader){reader->at, size};
    reader->at += size;
    reader->left -= size;
    return true;
}

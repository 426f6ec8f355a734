/* Reading the small messages of which most blocks consist. They are in Protocol Buffers' wire format. Any thread. */
#ifndef SERVER_RECORDINGS_FORMAT_MESSAGE_H
#define SERVER_RECORDINGS_FORMAT_MESSAGE_H

#include "server/base/protobuf.h"

#define MESSAGE_FIELDS 16

/* The last field of each number. One that is absent is zero and empty, and its `contents.at` is NULL. */
struct stored_message {
    struct protobuf_field fields[MESSAGE_FIELDS];
};

static inline struct protobuf_reader message_reader_of(const struct buffer *body)
{
    return (struct protobuf_reader){(const uint8_t *)body->bytes, body->length};
}

/* False at the end. `*sound` is cleared if the end comes too soon. */
static inline bool message_next(struct protobuf_reader *reader, struct protobuf_field *field, bool *sound)
{
    if (reader->left == 0)
        return false;
    bool read = protobuf_next(reader, field);
    *sound &= read;
    return read;
}

static inline bool message_read(struct protobuf_reader reader, struct stored_message *message)
{
    *message = (struct stored_message){0};
    bool sound = true;
    for (struct protobuf_field field; message_next(&reader, &field, &sound);)
        if (field.number < MESSAGE_FIELDS)
            message->fields[field.number] = field;
    return sound;
}

static inline uint64_t message_number(const struct stored_message *message, unsigned number)
{
    return message->fields[number].value;
}

/* False if it holds a NUL, or does not fit. */
static inline bool message_text(const struct stored_message *message, unsigned number, char *text, size_t room)
{
    struct protobuf_reader bytes = message->fields[number].contents;
    if (bytes.left >= room || (bytes.left > 0 && memchr(bytes.at, 0, bytes.left)))
        return false;
    if (bytes.left > 0)
        memcpy(text, bytes.at, bytes.left);
    text[bytes.left] = '\0';
    return true;
}

/* As it is, UTF-8 or not. NULL is left out. */
static inline void message_put_text(struct buffer *out, unsigned number, const char *text)
{
    if (text)
        protobuf_bytes(out, number, text, strlen(text));
}

/* 0 is left out. */
static inline void message_put_number(struct buffer *out, unsigned number, uint64_t value)
{
    if (value)
        protobuf_varint(out, number, value);
}

#endif

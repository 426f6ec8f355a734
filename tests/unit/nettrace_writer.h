/* Writing small nettrace streams, for the unit tests and as the fuzzer's seeds. */
#ifndef TESTS_UNIT_NETTRACE_WRITER_H
#define TESTS_UNIT_NETTRACE_WRITER_H

#include "server/attach/dotnet/layout.h"

#define APPEND(buffer, literal) buffer_append(buffer, literal, sizeof(literal) - 1)

static inline void number(struct buffer *bytes, uint64_t value, size_t size)
{
    buffer_append(bytes, &value, size);
}

static inline void text(struct buffer *bytes, const char *ascii)
{
    for (size_t i = 0; i <= strlen(ascii); i++)
        number(bytes, (uint8_t)ascii[i], 2);
}

/* Empties the body. */
static inline void object(struct buffer *stream, const char *name, struct buffer *body)
{
    APPEND(stream, "\5\5\1\2\0\0\0\2\0\0\0");
    number(stream, strlen(name), 4);
    buffer_printf(stream, "%s\6", name);
    if (strcmp(name, "Trace") != 0) {
        number(stream, body->length, 4);
        number(stream, 0, -stream->length % 4);
    }
    buffer_append(stream, body->bytes, body->length);
    APPEND(stream, "\6");
    body->length = 0;
}

/* A block of one record, from thread 7 at time 100. Empties the payload. */
static inline void record(struct buffer *stream, uint8_t type, uint8_t sequence, struct buffer *payload)
{
    AUTO_BUFFER block = {0};
    uint8_t head[] = {4, 0, 1, 0, 0x87, type, (uint8_t)(sequence - 1) & 0x7f, 7, 0, 7, 100, (uint8_t)payload->length};
    buffer_append(&block, head, sizeof head);
    buffer_append(&block, payload->bytes, payload->length);
    object(stream, type ? "EventBlock" : "MetadataBlock", &block);
    payload->length = 0;
}

static inline void describe_event(struct buffer *body)
{
    number(body, 1, 4);
    text(body, "Shop");
    number(body, 5, 4);
    text(body, "Sale");
    APPEND(body, "\1\0\0\0\0\xf0\0\0"
                 "\0\0\0\0"
                 "\4\0\0\0"
                 "\2\0\0\0");
    APPEND(body, "\1\0\0\0"
                 "\1\0\0\0"
                 "\x12\0\0\0"); /* an object with one string */
    text(body, "name");
    text(body, "item");
    number(body, DOTNET_DATE_TIME, 4);
    text(body, "at");
}

static inline void build_stream(struct buffer *stream)
{
    AUTO_BUFFER body = {0};
    APPEND(stream, "Nettrace\x14\0\0\0!FastSerialization.1");
    APPEND(&body, "\xe4\7\1\0\0\0\1\0\0\0\0\0\0\0\0\0");
    number(&body, 1, 8);
    number(&body, SECOND / 10, 8);
    APPEND(&body, "\x08\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0");
    object(stream, "Trace", &body);
    describe_event(&body);
    record(stream, 0, 1, &body);
    const uint8_t sequences[] = {1, 4, 1}; /* two are lost, and then a new thread has the same id */
    for (size_t i = 0; i < COUNT_OF(sequences); i++) {
        APPEND(&body, "\x3d\xd8\x00\xde\x00\xd8!\0\0\0"); /* a pair of surrogates, and half of one */
        number(&body, 15, 8);
        record(stream, 1, sequences[i], &body);
    }
    APPEND(&body, "\0\0\0\0\0\0\0\0"
                  "\1\0\0\0"
                  "\7\0\0\0\0\0\0\0"
                  "\6\0\0\0");
    object(stream, "SPBlock", &body);
    APPEND(stream, "\1");
}

#endif

/* Bytes that grow. All zeros is an empty buffer. */
#ifndef SERVER_BASE_BUFFER_H
#define SERVER_BASE_BUFFER_H

#include <string.h>

#include "proto/basics.h"

struct buffer {
    char *bytes;
    size_t length;
    size_t capacity;
};

#define AUTO_BUFFER CLEANUP(buffer_free) struct buffer

void buffer_grow(struct buffer *buffer, size_t room);
void buffer_free(struct buffer *buffer);
PRINTF_LIKE(2) void buffer_printf(struct buffer *buffer, const char *format, ...);

/* Returns the end, with at least `room` bytes after it. Write there, and then call buffer_end_at. */
static inline char *buffer_reserve(struct buffer *buffer, size_t room)
{
    if (!buffer->bytes || buffer->capacity - buffer->length < room)
        buffer_grow(buffer, room);
    return buffer->bytes + buffer->length;
}

static inline void buffer_end_at(struct buffer *buffer, const char *end)
{
    buffer->length = (size_t)(end - buffer->bytes);
}

static inline void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    memcpy(buffer_reserve(buffer, size), bytes, size);
    buffer->length += size;
}

static inline void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

/* The bytes with a NUL after them, until the buffer changes. */
static inline char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return buffer->bytes;
}

#endif

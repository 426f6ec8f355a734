#include "server/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "server/base/allocate.h"

void buffer_grow(struct buffer *buffer, size_t room)
{
    buffer->capacity = MAX(MAX(2 * buffer->capacity, buffer->length + room), 64);
    buffer->bytes = reallocate(buffer->bytes, buffer->capacity);
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    vsnprintf(buffer_reserve(buffer, length + 1), length + 1, format, again);
    buffer->length += length;
    va_end(again);
    va_end(arguments);
}

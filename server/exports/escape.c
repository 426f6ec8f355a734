#include "server/exports/escape.h"

#include "proto/utf8.h"
#include "server/exports/values.h"

/* The controls of C1, and what separates lines or changes the direction of text. */
static bool is_unsafe(uint32_t code)
{
    return code < 0xa0 || code == 0x61c || code == 0x200e || code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static char *put_escape(char *at, uint32_t code)
{
    *at++ = '\\';
    if (code == '"' || code == '\\' || code == '\n' || code == '\t') {
        *at++ = (char)(code == '\n' ? 'n' : code == '\t' ? 't' : code);
        return at;
    }
    *at++ = 'u';
    return value_put_hex(at, (uint8_t[]){(uint8_t)(code >> 8), (uint8_t)code}, 2);
}

char *escape_put(char *at, const uint8_t *from, size_t length)
{
    for (const uint8_t *end = from + length; from < end;) {
        if (likely(*from >= ' ' && *from < 0x7f && *from != '"' && *from != '\\')) {
            *at++ = (char)*from++;
            continue;
        }
        bool valid = true;
        size_t size = *from < 0x80 ? 1 : utf8_sequence(from, (size_t)(end - from), &valid);
        uint32_t code = size == 1 ? *from : *from & 0x7fU >> size;
        for (size_t i = 1; i < size; i++)
            code = code << 6 | (from[i] & 0x3f);
        at = !valid            ? json_put_literal(at, UTF8_REPLACEMENT)
             : is_unsafe(code) ? put_escape(at, code)
                               : mempcpy(at, from, size);
        from += size;
    }
    return at;
}

void escape_append(struct buffer *out, const char *text)
{
    size_t length = strlen(text);
    buffer_end_at(out, escape_put(buffer_reserve(out, JSON_STRING_ROOM(length)), (const uint8_t *)text, length));
}

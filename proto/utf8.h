/* Telling valid UTF-8 from the rest. */
#ifndef PROTO_UTF8_H
#define PROTO_UTF8_H

#include "proto/basics.h"

#define UTF8_REPLACEMENT "\xef\xbf\xbd"

/*
 * Measures the sequence at `text`, whose first byte is 0x80 or more. If it is not valid, the length is that of the part
 * which one U+FFFD replaces, as Unicode recommends and browsers do.
 */
static inline size_t utf8_sequence(const uint8_t *text, size_t left, bool *valid)
{
    uint8_t first = text[0];
    size_t wanted = first < 0xc2 ? 0 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : first < 0xf5 ? 4 : 0;
    /* The second byte's bounds rule out overlong forms, surrogates, and all above U+10FFFF. */
    uint8_t low = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
    uint8_t high = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
    size_t length = 1;
    for (; length < wanted && length < left && text[length] >= low && text[length] <= high; length++) {
        low = 0x80;
        high = 0xbf;
    }
    *valid = length == wanted;
    return length;
}

/* Copies text so that it stays on one line: control characters become spaces. `to` needs 3 times `length`. */
static inline char *utf8_copy_line(char *to, const char *text, size_t length)
{
    const uint8_t *at = (const uint8_t *)text, *end = at + length;
    while (at < end) {
        bool valid = true;
        size_t size = *at < 0x80 ? 1 : utf8_sequence(at, (size_t)(end - at), &valid);
        bool control = size == 1   ? *at < ' ' || *at == 0x7f
                       : size == 2 ? at[0] == 0xc2 && at[1] < 0xa0
                                   : size == 3 && at[0] == 0xe2 && at[1] == 0x80 && (at[2] == 0xa8 || at[2] == 0xa9);
        const char *from = !valid ? UTF8_REPLACEMENT : control ? " " : (const char *)at;
        for (size_t count = !valid ? 3 : control ? 1 : size; count > 0; count--)
            *to++ = *from++;
        at += size;
    }
    return to;
}

#endif

#include "text.h"

void text_clear(struct text *text)
{
    text->length = 0;
    text->full = false;
    text->bytes[0] = '\0';
}

/* A character goes in whole or not at all, and none follows one that did not fit. */
static void append_character(struct text *text, const void *bytes, size_t size)
{
    text->full = text->full || text->length + size >= sizeof text->bytes;
    if (text->full)
        return;
    memcpy(text->bytes + text->length, bytes, size);
    text->length += size;
    text->bytes[text->length] = '\0';
}

static bool is_surrogate_pair(const uint8_t *at, size_t left)
{
    return left >= 6 && at[0] == 0xed && (at[1] & 0xf0) == 0xa0 && at[3] == 0xed && (at[4] & 0xf0) == 0xb0;
}

static void append_surrogate_pair(struct text *text, const uint8_t *at)
{
    uint32_t point = 0x10000 + ((at[1] & 0x0fU) << 16 | (at[2] & 0x3fU) << 10 | (at[4] & 0x0fU) << 6 | (at[5] & 0x3fU));
    uint8_t bytes[] = {(uint8_t)(0xf0 | point >> 18), (uint8_t)(0x80 | (point >> 12 & 0x3f)),
                       (uint8_t)(0x80 | (point >> 6 & 0x3f)), (uint8_t)(0x80 | (point & 0x3f))};
    append_character(text, bytes, sizeof bytes);
}

void text_append_part(struct text *text, const char *start, const char *end)
{
    while (start < end) {
        const uint8_t *at = (const uint8_t *)start;
        size_t left = (size_t)(end - start), size = 1;
        if (is_surrogate_pair(at, left)) {
            append_surrogate_pair(text, at);
            size = 6;
        } else {
            while (size < left && (at[size] & 0xc0) == 0x80)
                size++;
            append_character(text, at, size);
        }
        start += size;
    }
}

void text_append(struct text *text, const char *string)
{
    text_append_part(text, string, string + strlen(string));
}

static const char *primitive_name(char letter)
{
    static const char letters[] = "BCDFIJSVZ";
    static const char *const names[] = {"byte", "char", "double", "float", "int", "long", "short", "void", "boolean"};
    const char *found = letter ? strchr(letters, letter) : NULL;
    return found ? names[found - letters] : "?";
}

static void append_class(struct text *text, const char *start, const char *end)
{
    size_t first = text->length;
    text_append_part(text, start, end);
    /* The two trade places: a hidden class is "a/B.0x1" in a signature and "a.B/0x1" in Class.getName. */
    for (char *at = text->bytes + first; *at; at++) {
        if (*at == '/' || *at == '.')
            *at = *at == '/' ? '.' : '/';
    }
}

const char *text_append_type(struct text *text, const char *signature)
{
    size_t dimensions = strspn(signature, "[");
    const char *last = signature + dimensions;
    if (*last == 'L') {
        const char *name = last + 1;
        last = name + strcspn(name, ";");
        append_class(text, name, last);
    } else {
        text_append(text, primitive_name(*last));
    }
    while (dimensions--)
        text_append(text, "[]");
    return *last ? last + 1 : last;
}

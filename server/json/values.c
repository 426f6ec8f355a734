#include "server/json/values.h"

#include "proto/utf8.h"
#include "server/base/vectors.h"

char *json_put_digits(char *at, uint64_t value)
{
    const uint64_t sixteen = TEN_TO_THE_8 * TEN_TO_THE_8;
    if (value < TEN_TO_THE_8)
        return put_short_decimal(at, (uint32_t)value, 1);
    if (value < sixteen)
        return at + vectors->put_decimal(at, value, 1);
    at = put_short_decimal(at, (uint32_t)(value / sixteen), 1);
    vectors->put_decimal(at, value % sixteen, 16);
    return at + 16;
}

static inline char *put_integer(char *at, bool negative, uint64_t size)
{
    bool quoted = size > JSON_MAX_INTEGER;
    *at = '"';
    at += quoted;
    *at = '-';
    at = json_put_digits(at + negative, size);
    *at = '"';
    return at + quoted;
}

char *json_put_unsigned(char *at, uint64_t value)
{
    return put_integer(at, false, value);
}

char *json_put_signed(char *at, int64_t value)
{
    return put_integer(at, value < 0, value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

char *json_put_address(char *at, uint64_t address)
{
    unsigned zeros = (unsigned)__builtin_clzll(address | 1) / 4;
    at = json_put_literal(at, "\"0x");
    vectors->put_hex(at, &(uint64_t){__builtin_bswap64(address << 4 * zeros)});
    return json_put_literal(at + 16 - zeros, "\"");
}

static inline char *put_hex_byte(char *at, uint8_t byte)
{
    static const char digits[] = "0123456789abcdef";
    *at++ = digits[byte >> 4];
    *at++ = digits[byte & 15];
    return at;
}

static inline char *put_escape(char *at, uint8_t byte)
{
    *at++ = '\\';
    if (byte >= ' ' || byte == '\n' || byte == '\t') {
        *at++ = (char)(byte == '\n' ? 'n' : byte == '\t' ? 't' : byte);
        return at;
    }
    return put_hex_byte(json_put_literal(at, "u00"), byte);
}

char *json_put_string(char *at, const void *text, size_t length)
{
    const uint8_t *from = text, *end = from + length;
    *at++ = '"';
    while (from < end) {
        if (is_plain_text(*from)) {
            size_t plain = vectors->copy_plain_text(at, from, (size_t)(end - from));
            at += plain;
            from += plain;
        } else if (*from < 0x80) {
            at = put_escape(at, *from++);
        } else {
            bool valid;
            size_t size = utf8_sequence(from, (size_t)(end - from), &valid);
            at = valid ? mempcpy(at, from, size) : json_put_literal(at, UTF8_REPLACEMENT);
            from += size;
        }
    }
    *at++ = '"';
    return at;
}

char *json_put_hex(char *at, const void *bytes, size_t length)
{
    const uint8_t *from = bytes;
    *at++ = '"';
    for (; length >= 8; length -= 8, from += 8, at += 16)
        vectors->put_hex(at, from);
    for (; length > 0; length--)
        at = put_hex_byte(at, *from++);
    return json_put_literal(at, "\"");
}

char *json_put_base64(char *at, const void *bytes, size_t length)
{
    static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const uint8_t *from = bytes;
    *at++ = '"';
    for (size_t left = length; left > 0; from += MIN(left, 3), left -= MIN(left, 3)) {
        unsigned group = (unsigned)(from[0] << 16 | (left > 1 ? from[1] << 8 : 0) | (left > 2 ? from[2] : 0));
        *at++ = alphabet[group >> 18];
        *at++ = alphabet[group >> 12 & 63];
        *at++ = (char)(left > 1 ? alphabet[group >> 6 & 63] : '=');
        *at++ = (char)(left > 2 ? alphabet[group & 63] : '=');
    }
    *at++ = '"';
    return at;
}

char *json_put_bare_time(char *at, int64_t time, struct time_memo *memo)
{
    time = MAX(time, 0);
    if ((uint64_t)(time - memo->second_start) >= SECOND || !memo->text[0]) {
        time_t seconds = time / SECOND;
        struct tm parts;
        strftime(memo->text, sizeof memo->text, "%Y-%m-%dT%H:%M:%S.", gmtime_r(&seconds, &parts));
        memo->second_start = seconds * SECOND;
    }
    memcpy(at, memo->text, sizeof memo->text);
    at += sizeof "2026-01-02T03:04:05." - 1;
    return json_put_literal(put_nine_digits(at, (uint32_t)(time - memo->second_start)), "Z");
}

char *json_put_time(char *at, int64_t time, struct time_memo *memo)
{
    return json_put_literal(json_put_bare_time(json_put_literal(at, "\""), time, memo), "\"");
}

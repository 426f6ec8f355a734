#include "server/json/values.h"

#include "proto/utf8.h"

#define EVERY_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

static const char hex_digits[] = "0123456789abcdef";

/* The eight digits of a value below 10^8, one to a byte, first digit lowest: three divisions, each on all lanes. */
static inline uint64_t spread_digits(uint32_t value)
{
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & UINT64_C(0x0000007f0000007f);
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = (twos * 103 >> 10) & UINT64_C(0x000f000f000f000f);
    return tens | (twos - tens * 10) << 8;
}

static inline char *put_eight_digits(char *at, uint32_t value)
{
    uint64_t text = spread_digits(value) + EVERY_BYTE('0');
    return mempcpy(at, &text, 8);
}

static inline char *put_leading_digits(char *at, uint32_t value)
{
    uint64_t digits = spread_digits(value);
    unsigned zeros = (unsigned)__builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
    uint64_t text = (digits + EVERY_BYTE('0')) >> 8 * zeros;
    memcpy(at, &text, 8);
    return at + 8 - zeros;
}

char *json_put_digits(char *at, uint64_t value)
{
    const uint64_t eight = 100000000;
    if (value < eight)
        return put_leading_digits(at, (uint32_t)value);
    if (value < eight * eight) {
        at = put_leading_digits(at, (uint32_t)(value / eight));
    } else {
        at = put_leading_digits(at, (uint32_t)(value / eight / eight));
        at = put_eight_digits(at, (uint32_t)(value / eight % eight));
    }
    return put_eight_digits(at, (uint32_t)(value % eight));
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
    at = json_put_literal(at, "\"0x");
    for (int shift = (63 - __builtin_clzll(address | 1)) / 4 * 4; shift >= 0; shift -= 4)
        *at++ = hex_digits[address >> shift & 15];
    *at++ = '"';
    return at;
}

/* Whether any of eight bytes is a control character, a quote, a backslash or not ASCII. */
static inline bool needs_care(uint64_t word)
{
    uint64_t quotes = word ^ EVERY_BYTE('"'), backslashes = word ^ EVERY_BYTE('\\');
    uint64_t borrows = (word - EVERY_BYTE(' ')) | (quotes - EVERY_BYTE(1)) | (backslashes - EVERY_BYTE(1));
    return ((borrows | word) & EVERY_BYTE(0x80)) != 0;
}

static inline char *put_ascii(char *at, uint8_t byte)
{
    if (byte >= ' ' && byte != '"' && byte != '\\') {
        *at++ = (char)byte;
        return at;
    }
    *at++ = '\\';
    if (byte >= ' ' || byte == '\n' || byte == '\t') {
        *at++ = (char)(byte == '\n' ? 'n' : byte == '\t' ? 't' : byte);
        return at;
    }
    at = json_put_literal(at, "u00");
    *at++ = hex_digits[byte >> 4];
    *at++ = hex_digits[byte & 15];
    return at;
}

char *json_put_string(char *at, const void *text, size_t length)
{
    const uint8_t *from = text, *end = from + length;
    *at++ = '"';
    while (from < end) {
        uint64_t word = 0;
        if (end - from >= 8)
            memcpy(&word, from, 8);
        if (!needs_care(word)) {
            at = mempcpy(at, &word, 8);
            from += 8;
        } else if (*from < 0x80) {
            at = put_ascii(at, *from++);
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

char *json_put_time(char *at, int64_t time, struct time_memo *memo)
{
    time = MAX(time, 0);
    if ((uint64_t)(time - memo->second_start) >= SECOND || !memo->text[0]) {
        time_t seconds = time / SECOND;
        struct tm parts;
        strftime(memo->text, sizeof memo->text, "\"%Y-%m-%dT%H:%M:%S.", gmtime_r(&seconds, &parts));
        memo->second_start = seconds * SECOND;
    }
    memcpy(at, memo->text, sizeof memo->text);
    at += sizeof "\"2026-01-02T03:04:05." - 1;
    uint32_t fraction = (uint32_t)(time - memo->second_start);
    *at++ = (char)('0' + fraction / 100000000);
    return json_put_literal(put_eight_digits(at, fraction % 100000000), "Z\"");
}

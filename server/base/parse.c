#include "server/base/parse.h"

#include <ctype.h>
#include <inttypes.h>

#include "proto/units.h"
#include "server/base/buffer.h"

static bool has_hex_prefix(const char *text)
{
    return text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
}

static unsigned digit_value(char digit)
{
    unsigned decimal = (unsigned)(digit - '0'), letter = (unsigned)((digit | 0x20) - 'a');
    return decimal < 10 ? decimal : letter < 6 ? 10 + letter : 16;
}

bool parse_unsigned(const char *text, uint64_t *value)
{
    unsigned base = has_hex_prefix(text) ? 16 : 10;
    text += base == 16 ? 2 : 0;
    uint64_t sum = 0;
    for (const char *at = text; *at; at++)
        if (digit_value(*at) >= base || __builtin_mul_overflow(sum, base, &sum) ||
            __builtin_add_overflow(sum, digit_value(*at), &sum))
            return false;
    *value = sum;
    return *text != '\0';
}

bool parse_count(const char *field, const char *text, uint64_t least, uint64_t most, uint64_t *value,
                 struct error *error)
{
    return (parse_unsigned(text, value) && *value >= least && *value <= most) ||
           fail(error, ERROR_INVALID, "%s: \"%.64s\" is not a whole number from %" PRIu64 " to %" PRIu64, field, text,
                least, most);
}

bool parse_address(const char *field, const char *text, uint64_t *address, struct error *error)
{
    return (has_hex_prefix(text) && parse_unsigned(text, address)) ||
           fail(error, ERROR_INVALID, "%s: \"%.64s\" is not an address; use 0x and up to 16 hexadecimal digits", field,
                text);
}

/* Reads `count` digits, and then one of the characters in `after`, unless that is NULL. */
static bool read_digits(const char **at, int count, const char *after, int *value)
{
    for (*value = 0; count > 0; count--) {
        if (!isdigit((unsigned char)**at))
            return false;
        *value = *value * 10 + *(*at)++ - '0';
    }
    return !after || (**at && strchr(after, *(*at)++));
}

static bool read_zone(const char *at, int *seconds_east)
{
    *seconds_east = 0;
    if (*at == 'Z' || *at == 'z')
        return at[1] == '\0';
    /* A plus sign that was not escaped in a query string arrives as a space. */
    int sign = *at == '-' ? -1 : *at == '+' || *at == ' ' ? 1 : 0, hours, minutes;
    at++;
    if (!sign || !read_digits(&at, 2, ":", &hours) || !read_digits(&at, 2, NULL, &minutes))
        return false;
    *seconds_east = sign * (hours * 3600 + minutes * 60);
    return *at == '\0' && hours < 24 && minutes < 60;
}

/* Not timegm, which takes a lock and is too slow for a million times in one request. */
static bool days_since_1970(int year, int month, int day, int64_t *days)
{
    static const int before_month[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    if (month < 1 || month > 12 || day < 1 ||
        day > before_month[month] - before_month[month - 1] + (leap && month == 2))
        return false;
    int past = year - 1, leap_days = past / 4 - past / 100 + past / 400 - 477;
    *days = (year - 1970) * 365 + leap_days + before_month[month - 1] + (leap && month > 2) + day - 1;
    return true;
}

static bool read_time(const char *at, int64_t *time)
{
    int year, month, day, hour, minute, second, seconds_east;
    int64_t days, fraction = 0;
    if (!read_digits(&at, 4, "-", &year) || !read_digits(&at, 2, "-", &month) || !read_digits(&at, 2, "Tt ", &day) ||
        !read_digits(&at, 2, ":", &hour) || !read_digits(&at, 2, ":", &minute) || !read_digits(&at, 2, NULL, &second))
        return false;
    if (*at == '.' && isdigit((unsigned char)at[1]))
        for (int64_t unit = SECOND / 10; isdigit((unsigned char)*++at); unit /= 10)
            fraction += (*at - '0') * unit;
    if (!read_zone(at, &seconds_east) || !days_since_1970(year, month, day, &days) || hour > 23 || minute > 59 ||
        second > 60)
        return false;
    /* Times beyond what 64 bits hold are before or after all that there is to ask about. */
    const int64_t furthest = INT64_MAX / SECOND - 1;
    int64_t seconds = ((days * 24 + hour) * 60 + minute) * 60 + second - seconds_east;
    *time = MIN(MAX(seconds, -furthest), furthest) * SECOND + fraction;
    return true;
}

bool parse_time(const char *field, const char *text, int64_t *time, struct error *error)
{
    return read_time(text, time) ||
           fail(error, ERROR_INVALID, "%s: \"%.64s\" is not an RFC 3339 time, such as 2026-01-02T03:04:05.678Z", field,
                text);
}

bool parse_choice(const char *field, const char *text, const char *const *words, size_t count, int *index,
                  struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        if (words[i] && is_word(text, words[i])) {
            *index = (int)i;
            return true;
        }
    }
    AUTO_BUFFER list = {0};
    for (size_t i = 0; i < count; i++)
        if (words[i])
            buffer_printf(&list, "%s%s", list.length == 0 ? "" : i + 1 < count ? ", " : " or ", words[i]);
    return fail(error, ERROR_INVALID, "%s: \"%.64s\" is not a choice here; use %s", field, text, buffer_text(&list));
}

bool parse_boolean(const char *field, const char *text, bool *value, struct error *error)
{
    int index = text[0] - '0';
    bool valid = ((index == 0 || index == 1) && !text[1]) ||
                 parse_choice(field, text, (const char *const[]){"false", "true"}, 2, &index, error);
    *value = index == 1;
    return valid;
}

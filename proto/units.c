#include "proto/units.h"

#include <string.h>

#define BLANKS " \t\r\n"

struct unit {
    const char *name;
    uint64_t value;
};

static const struct unit size_units[] = {
    {"", 1},     {"b", 1},     {"k", KIB}, {"kb", KIB}, {"ki", KIB}, {"kib", KIB}, {"m", MIB}, {"mb", MIB},
    {"mi", MIB}, {"mib", MIB}, {"g", GIB}, {"gb", GIB}, {"gi", GIB}, {"gib", GIB}, {NULL, 0},
};

static const struct unit duration_units[] = {
    {"ns", 1},          {"us", MICROSECOND},  {"ms", MILLISECOND},  {"s", SECOND},
    {"m", 60 * SECOND}, {"min", 60 * SECOND}, {"h", 3600 * SECOND}, {NULL, 0},
};

bool is_word(const char *text, const char *word)
{
    text += strspn(text, BLANKS);
    for (; *word; text++, word++)
        if ((*text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text) != *word)
            return false;
    return text[strspn(text, BLANKS)] == '\0';
}

/* Not strtod, which follows the host's locale. */
static bool parse_quantity(const char *text, const struct unit *units, uint64_t *value)
{
    text += strspn(text, BLANKS);
    uint64_t digits = 0, divisor = 1;
    int count = 0;
    for (bool fraction = false; (*text >= '0' && *text <= '9') || (*text == '.' && !fraction); text++) {
        if (*text == '.') {
            fraction = true;
            continue;
        }
        if (++count > 18)
            return false;
        digits = digits * 10 + (uint64_t)(*text - '0');
        divisor *= fraction ? 10 : 1;
    }
    while (units->name && !is_word(text, units->name))
        units++;
    if (count == 0 || !units->name)
        return false;
    __uint128_t product = (__uint128_t)digits * units->value / divisor;
    *value = (uint64_t)product;
    return product <= INT64_MAX / 2;
}

bool parse_size(const char *text, uint64_t *bytes)
{
    return parse_quantity(text, size_units, bytes);
}

bool parse_duration(const char *text, int64_t *duration)
{
    uint64_t value = 0;
    bool valid = is_word(text, "0") || parse_quantity(text, duration_units, &value);
    *duration = (int64_t)value;
    return valid;
}

#include "server/json/reader.h"

#include <ctype.h>
#include <stdio.h>

#include "server/base/limits.h"
#include "server/json/values.h"

static bool refuse_nul(size_t at, struct error *error)
{
    return fail(error, ERROR_INVALID, "body: the JSON holds a NUL character at byte %zu", at + 1);
}

/* cJSON reads a \u with other than four hexadecimal digits as a NUL. */
static bool screen_escape(const char *text, size_t at, struct error *error)
{
    if (text[at + 1] != 'u')
        return true;
    const char *digits = text + at + 2;
    for (size_t i = 0; i < 4; i++)
        if (!isxdigit((unsigned char)digits[i]))
            return fail(error, ERROR_INVALID,
                        "body: not valid JSON at byte %zu: \\u needs four hexadecimal digits, and a backslash is \\\\",
                        at + 1);
    return strncmp(digits, "0000", 4) != 0 || refuse_nul(at, error);
}

/* Finds what cJSON would take silently or at too great a cost: NULs, which cut a string, depth, and sheer number. */
static bool screen(const char *text, size_t length, size_t max_values, struct error *error)
{
    size_t values = 1;
    int depth = 0;
    bool in_string = false;
    for (size_t i = 0; i < length; i++) {
        char byte = text[i];
        if (byte == '\0')
            return refuse_nul(i, error);
        if (in_string && byte == '\\' && !screen_escape(text, i, error))
            return false;
        if (in_string) {
            in_string = byte != '"';
            i += byte == '\\';
            continue;
        }
        in_string = byte == '"';
        values += byte == ',' || byte == '[';
        depth += (byte == '[' || byte == '{') - (byte == ']' || byte == '}');
        if (depth > LIMIT_JSON_DEPTH)
            return fail(error, ERROR_INVALID, "body: the JSON is nested more than %d deep", LIMIT_JSON_DEPTH);
    }
    return values <= max_values || fail(error, ERROR_INVALID, "body: the JSON has more than %zu values", max_values);
}

cJSON *json_parse(struct buffer *text, size_t max_values, struct error *error)
{
    const char *start = buffer_text(text), *end = start;
    if (strspn(start, " \t\r\n") == text->length)
        return cJSON_CreateObject();
    if (!screen(start, text->length, max_values, error))
        return NULL;
    cJSON *value = cJSON_ParseWithLengthOpts(start, text->length + 1, &end, true);
    if (!value)
        error_set(error, ERROR_INVALID, "body: not valid JSON at byte %zu, near \"%.24s\"", (size_t)(end - start) + 1,
                  end > start && !*end ? end - MIN(end - start, 12) : end);
    return value;
}

static bool unknown_key(const char *field, const char *key, const char *const *keys, struct error *error)
{
    AUTO_BUFFER list = {0};
    for (; *keys; keys++)
        buffer_printf(&list, "%s%s", list.length == 0 ? "" : keys[1] ? ", " : " or ", *keys);
    return fail(error, ERROR_INVALID, "%s%s%.64s: unknown key; use %s", field ? field : "", field ? "." : "", key,
                buffer_text(&list));
}

bool json_check_object(const char *field, const cJSON *value, const char *const *keys, struct error *error)
{
    if (!cJSON_IsObject(value))
        return json_wrong_type(field ? field : "body", value, "an object", error);
    const cJSON *member;
    cJSON_ArrayForEach (member, value) {
        const char *const *key = keys;
        while (*key && strcmp(*key, member->string) != 0)
            key++;
        if (!*key)
            return unknown_key(field, member->string, keys, error);
        if (cJSON_GetObjectItemCaseSensitive(value, *key) != member)
            return fail(error, ERROR_INVALID, "%s%s%s: the key stands twice", field ? field : "", field ? "." : "",
                        *key);
    }
    return true;
}

const cJSON *json_member(const cJSON *object, const char *key)
{
    const cJSON *member = cJSON_GetObjectItemCaseSensitive(object, key);
    return cJSON_IsNull(member) ? NULL : member;
}

bool json_wrong_type(const char *field, const cJSON *value, const char *expected, struct error *error)
{
    const char *found = cJSON_IsString(value)   ? "a string"
                        : cJSON_IsNumber(value) ? "a number"
                        : cJSON_IsBool(value)   ? "a boolean"
                        : cJSON_IsArray(value)  ? "an array"
                        : cJSON_IsObject(value) ? "an object"
                                                : "nothing";
    return fail(error, ERROR_INVALID, "%s: expected %s, found %s", field, expected, found);
}

const char *json_string_or_integer(const cJSON *value, char digits[JSON_NUMBER_TEXT_BYTES])
{
    if (!cJSON_IsNumber(value))
        return cJSON_GetStringValue(value);
    /* Any other number is given in a form that no parser of ours takes, so that the error shows it. */
    double number = value->valuedouble;
    bool exact = number >= 0 && number <= (double)JSON_MAX_INTEGER && number == (double)(uint64_t)number;
    snprintf(digits, JSON_NUMBER_TEXT_BYTES, exact ? "%.0f" : "%.15g", number);
    return digits;
}

#include "server/json/members.h"

#include <stdio.h>

#include "proto/schema.h"
#include "proto/units.h"
#include "server/base/parse.h"

struct json_path json_path_of(const char *within, const char *key)
{
    struct json_path path;
    snprintf(path.text, sizeof path.text, "%s%s%s", within ? within : "", within ? "." : "", key);
    return path;
}

bool json_fail_within(const char *within, struct error *error)
{
    struct error inner = *error;
    bool of_body = strncmp(inner.detail, "body:", 5) == 0;
    error_set(error, inner.kind, "%s%s%s", within, of_body ? "" : ".", inner.detail + (of_body ? 4 : 0));
    error->column = inner.column;
    return false;
}

bool json_read_text(const char *within, const cJSON *value, const char **text, struct error *error)
{
    if (value && !cJSON_IsString(value))
        return json_wrong_type(json_path_of(within, value->string).text, value, "a string", error);
    *text = value ? value->valuestring : *text;
    return true;
}

bool json_read_name(const char *within, const cJSON *value, const char **name, struct error *error)
{
    return json_read_text(within, value, name, error) &&
           (!value || schema_check_name(*name) == 0 ||
            fail(error, ERROR_INVALID, "%s: a name has from 1 to %d bytes", json_path_of(within, value->string).text,
                 RINGSIDE_MAX_NAME));
}

bool json_read_choice(const char *within, const cJSON *value, const char *const *words, size_t count, int *index,
                      struct error *error)
{
    const char *text = NULL;
    return !value || (json_read_text(within, value, &text, error) &&
                      parse_choice(json_path_of(within, value->string).text, text, words, count, index, error));
}

bool json_read_boolean(const char *within, const cJSON *value, bool *truth, struct error *error)
{
    if (cJSON_IsString(value))
        return parse_boolean(json_path_of(within, value->string).text, value->valuestring, truth, error);
    if (value && !cJSON_IsBool(value))
        return json_wrong_type(json_path_of(within, value->string).text, value, "true or false", error);
    *truth = value ? cJSON_IsTrue(value) : *truth;
    return true;
}

bool json_read_duration(const char *within, const cJSON *value, int64_t least, int64_t most, const char *range,
                        int64_t *duration, struct error *error)
{
    if (!value)
        return true;
    struct json_path path = json_path_of(within, value->string);
    if (!cJSON_IsString(value))
        return json_wrong_type(path.text, value, "a string with a unit, such as \"500ms\"", error);
    return (parse_duration(value->valuestring, duration) && *duration >= least && *duration <= most) ||
           fail(error, ERROR_INVALID, "%s: \"%.64s\" is not a duration %s, such as \"500ms\"", path.text,
                value->valuestring, range);
}

bool json_read_real(const char *within, const cJSON *value, double least, double most, const char *range, double *real,
                    struct error *error)
{
    if (!value)
        return true;
    struct json_path path = json_path_of(within, value->string);
    char digits[JSON_NUMBER_TEXT_BYTES], *end = "";
    const char *text = json_string_or_integer(value, digits);
    if (!text)
        return json_wrong_type(path.text, value, "a number", error);
    *real = cJSON_IsNumber(value) ? value->valuedouble : strtod(text, &end);
    return (end != text && !*end && *real >= least && *real <= most) ||
           fail(error, ERROR_INVALID, "%s: \"%.64s\" is not a number %s", path.text, text, range);
}

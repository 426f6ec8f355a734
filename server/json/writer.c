#include "server/json/writer.h"

#include <inttypes.h>
#include <stdio.h>

#include "server/json/values.h"

/* Returns the place for a value of at most `room` bytes. */
static char *begin_value(struct buffer *json, const char *key, size_t room)
{
    size_t key_length = key ? strlen(key) : 0;
    char *at = buffer_reserve(json, key_length + sizeof ",\"\":" + room);
    if (json->length > 0 && at[-1] != '{' && at[-1] != '[' && at[-1] != '\n')
        *at++ = ',';
    if (key) {
        *at++ = '"';
        at = json_put_literal(mempcpy(at, key, key_length), "\":");
    }
    return at;
}

void json_raw(struct buffer *json, const char *key, const char *text)
{
    size_t length = strlen(text);
    buffer_end_at(json, mempcpy(begin_value(json, key, length), text, length));
}

void json_begin_object(struct buffer *json, const char *key)
{
    json_raw(json, key, "{");
}

void json_end_object(struct buffer *json)
{
    buffer_append(json, "}", 1);
}

void json_begin_array(struct buffer *json, const char *key)
{
    json_raw(json, key, "[");
}

void json_end_array(struct buffer *json)
{
    buffer_append(json, "]", 1);
}

void json_null(struct buffer *json, const char *key)
{
    json_raw(json, key, "null");
}

void json_boolean(struct buffer *json, const char *key, bool value)
{
    json_raw(json, key, value ? "true" : "false");
}

void json_string(struct buffer *json, const char *key, const char *text)
{
    size_t length = text ? strlen(text) : 0;
    if (text)
        buffer_end_at(json, json_put_string(begin_value(json, key, JSON_STRING_ROOM(length)), text, length));
    else
        json_null(json, key);
}

void json_unsigned(struct buffer *json, const char *key, uint64_t value)
{
    buffer_end_at(json, json_put_unsigned(begin_value(json, key, JSON_SCALAR_ROOM), value));
}

void json_address(struct buffer *json, const char *key, uint64_t address)
{
    buffer_end_at(json, json_put_address(begin_value(json, key, JSON_SCALAR_ROOM), address));
}

void json_time(struct buffer *json, const char *key, int64_t time)
{
    if (time)
        buffer_end_at(json, json_put_time(begin_value(json, key, JSON_SCALAR_ROOM), time, &(struct time_memo){0}));
    else
        json_null(json, key);
}

void json_duration(struct buffer *json, const char *key, int64_t duration)
{
    int64_t unit = duration % MILLISECOND ? 1 : duration % SECOND || duration == 0 ? MILLISECOND : SECOND;
    char text[32];
    snprintf(text, sizeof text, "%" PRId64 "%s", duration / unit, unit == 1 ? "ns" : unit == SECOND ? "s" : "ms");
    json_string(json, key, text);
}

void json_real(struct buffer *json, const char *key, double value)
{
    buffer_end_at(json, json_put_double(begin_value(json, key, JSON_SCALAR_ROOM), value));
}

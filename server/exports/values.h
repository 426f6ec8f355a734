/* Values as several formats write them. As in json/values.h, the caller reserves the room. Any thread. */
#ifndef SERVER_EXPORTS_VALUES_H
#define SERVER_EXPORTS_VALUES_H

#include "proto/payload.h"
#include "server/base/buffer.h"
#include "server/json/values.h"
#include "server/processes/record.h"

static inline bool value_has_bytes(const struct field_value *value)
{
    return field_type_is_text(value->type);
}

static inline bool value_is_real(const struct field_value *value)
{
    return field_type_is_real(value->type);
}

static inline bool value_is_signed(const struct field_value *value)
{
    return field_type_is_signed(value->type);
}

static inline double value_as_real(const struct field_value *value)
{
    return value_is_real(value)     ? value->real
           : value_is_signed(value) ? (double)value->signed_number
                                    : (double)value->number;
}

static inline size_t value_room(const struct field_value *value)
{
    return JSON_STRING_ROOM(value_has_bytes(value) ? (size_t)value->length : 0);
}

/* Takes the quotes off what was written from `start` on, if it has them. */
static inline char *value_unquote(char *start, char *end)
{
    if (*start != '"')
        return end;
    memmove(start, start + 1, (size_t)(end - start) - 2);
    return end - 2;
}

static inline char *value_put_integer(char *at, int64_t value)
{
    *at = '-';
    return json_put_digits(at + (value < 0), value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

/* As streams give it. */
char *value_put_json(char *at, const struct field_value *value);

/* The same with no quotes, for any value but a string. */
static inline char *value_put_bare(char *at, const struct field_value *value)
{
    return value->type == RINGSIDE_TYPE_U64 ? json_put_digits(at, value->number)
                                            : value_unquote(at, value_put_json(at, value));
}

/* It needs two bytes more than it leaves. */
char *value_put_hex(char *at, const uint8_t *bytes, size_t size);

/* 16 hexadecimal digits. */
char *value_put_span_id(char *at, uint64_t id);

/* NULL if it has none. */
const uint8_t *record_activity(const struct log_record *record);

static inline enum span_phase record_span_phase(const struct log_record *record)
{
    return record->has_context ? (enum span_phase)log_record_context(record)->span_phase : SPAN_NONE;
}

static inline uint32_t record_stack(const struct log_record *record)
{
    return record->has_context ? log_record_context(record)->stack : 0;
}

/* Its frames, leaf first, such as "parse (lexer.c:42)". False if it has no stack. It waits for the names. */
bool record_append_stack(struct buffer *text, const struct log_record *record, char separator);

/* The provider of losses, notes, and events with no schema. */
#define OWN_PROVIDER "Ringside"

const char *shown_name(const struct event_type *type);
const char *shown_provider(const struct event_type *type);

/* Why an event's payload is given as raw bytes; NULL if it is not. */
const char *record_decoding_error(const struct log_record *record);

#endif

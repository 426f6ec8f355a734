/* Reading a request's JSON strictly, with errors that name the field. cJSON parses; this closes its gaps. */
#ifndef SERVER_JSON_READER_H
#define SERVER_JSON_READER_H

#include <cJSON.h>

#include "server/base/buffer.h"
#include "server/base/error.h"

static inline void json_release(cJSON **value)
{
    cJSON_Delete(*value);
}

#define AUTO_JSON CLEANUP(json_release) cJSON

/* An empty text is an empty object. `max_values` bounds the memory that parsing takes. NULL on error. */
cJSON *json_parse(struct buffer *text, size_t max_values, struct error *error);

/* Checks that each key of the object is among `keys`, which ends in NULL, once. For the body itself `field` is NULL. */
bool json_check_object(const char *field, const cJSON *value, const char *const *keys, struct error *error);

/* The member, or NULL if it is absent or null. */
const cJSON *json_member(const cJSON *object, const char *key);

/* Always false: sets an error that says what `value` should have been, and what it is. */
bool json_wrong_type(const char *field, const cJSON *value, const char *expected, struct error *error);

#define JSON_NUMBER_TEXT_BYTES 32

/* A string, or the digits of a whole number that is exact, written to `digits`; else NULL. */
const char *json_string_or_integer(const cJSON *value, char digits[JSON_NUMBER_TEXT_BYTES]);

#endif

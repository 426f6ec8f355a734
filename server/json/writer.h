/*
 * Writing a JSON document into a buffer. `key` is the member's name, which is the server's own text and is not escaped,
 * or NULL in an array and at the top. Commas take care of themselves. Not cJSON, which misprints large integers and
 * lets invalid UTF-8 through. Any thread.
 */
#ifndef SERVER_JSON_WRITER_H
#define SERVER_JSON_WRITER_H

#include "server/base/buffer.h"

void json_begin_object(struct buffer *json, const char *key);
void json_end_object(struct buffer *json);
void json_begin_array(struct buffer *json, const char *key);
void json_end_array(struct buffer *json);

/* NULL is written as null. */
void json_string(struct buffer *json, const char *key, const char *text);
void json_unsigned(struct buffer *json, const char *key, uint64_t value);
void json_boolean(struct buffer *json, const char *key, bool value);
void json_null(struct buffer *json, const char *key);

/* As "0x…". */
void json_address(struct buffer *json, const char *key, uint64_t address);

/* 0 is written as null. */
void json_time(struct buffer *json, const char *key, int64_t time);

/* With a unit, as a request gives it. */
void json_duration(struct buffer *json, const char *key, int64_t duration);

void json_real(struct buffer *json, const char *key, double value);

/* `text` is JSON already. */
void json_raw(struct buffer *json, const char *key, const char *text);

#endif

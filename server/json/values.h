/*
 * JSON values, written with no bounds check: the caller reserves the room stated here. Each returns the place after
 * what it wrote. This is the hot path of every stream. Any thread.
 */
#ifndef SERVER_JSON_VALUES_H
#define SERVER_JSON_VALUES_H

#include <string.h>

#include "proto/basics.h"

/* Enough for any number, address or time, and for what a writer may scribble past its end. */
#define JSON_SCALAR_ROOM 48

#define JSON_STRING_ROOM(length) (6 * (length) + JSON_SCALAR_ROOM)

/* JavaScript holds no larger integer exactly, so larger ones are written as strings. */
#define JSON_MAX_INTEGER ((UINT64_C(1) << 53) - 1)

#define json_put_literal(at, literal) ((char *)mempcpy(at, literal, sizeof(literal) - 1))

char *json_put_digits(char *at, uint64_t value);
char *json_put_unsigned(char *at, uint64_t value);
char *json_put_signed(char *at, int64_t value);
char *json_put_address(char *at, uint64_t address);

/* Invalid UTF-8 becomes U+FFFD. */
char *json_put_string(char *at, const void *text, size_t length);
char *json_put_base64(char *at, const void *bytes, size_t length);

/* A string of two lower-case digits for each byte. */
char *json_put_hex(char *at, const void *bytes, size_t length);

/* The date and time to the second, which consecutive events share. All zeros is empty. */
struct time_memo {
    int64_t second_start;
    char text[24];
};

/* RFC 3339 in UTC, with nine digits of fraction. */
char *json_put_time(char *at, int64_t time, struct time_memo *memo);
char *json_put_bare_time(char *at, int64_t time, struct time_memo *memo); /* with no quotes */

/* The shortest decimal that reads back as the same value in its own width. NaN and the infinities are strings. */
char *json_put_double(char *at, double value);
char *json_put_float(char *at, float value);

#endif

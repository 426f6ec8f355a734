/* Values as users type them in requests and on the command line. `field` names the value in the error. */
#ifndef SERVER_BASE_PARSE_H
#define SERVER_BASE_PARSE_H

#include "server/base/error.h"

/* Decimal, or hexadecimal after "0x". No sign, no blanks, no overflow. */
bool parse_unsigned(const char *text, uint64_t *value);

bool parse_count(const char *field, const char *text, uint64_t least, uint64_t most, uint64_t *value,
                 struct error *error);

/* "0x" is required: digits alone could be meant either way. */
bool parse_address(const char *field, const char *text, uint64_t *address, struct error *error);

/* RFC 3339, to nanoseconds since 1970. */
bool parse_time(const char *field, const char *text, int64_t *time, struct error *error);

/* The index of `text` among `count` words, in any letter case. NULL words are skipped. */
bool parse_choice(const char *field, const char *text, const char *const *words, size_t count, int *index,
                  struct error *error);

bool parse_boolean(const char *field, const char *text, bool *value, struct error *error);

#endif

/* Sizes and durations as users type them. Units match in any letter case, and blanks around them are ignored. */
#ifndef PROTO_UNITS_H
#define PROTO_UNITS_H

#include "proto/basics.h"

/* "4096", "64K", "1.5MiB", "1gb". Every unit is a power of 1024. */
bool parse_size(const char *text, uint64_t *bytes);

/* "0", "250us", "50ms", "1.5s", "10m", "2h". Any other bare number would be a guess, and is refused. */
bool parse_duration(const char *text, int64_t *duration);

/* Whether `text` is `word`, but for letter case and blanks around it. Free of the host's locale. */
bool is_word(const char *text, const char *word);

#endif

/* A choice among a collection's contexts, as users type it: "7", or "1-20,35". Any thread. */
#ifndef SERVER_COLLECTIONS_NUMBERS_H
#define SERVER_COLLECTIONS_NUMBERS_H

#include "server/base/allocate.h"
#include "server/base/error.h"

struct number_range {
    uint64_t first;
    uint64_t last;
};

/* Ascending, and apart. */
typedef ARRAY_OF(struct number_range) number_set;

/* NULL `text` means all, from 1 to `highest`. The caller frees the items, also after a failure. */
bool numbers_parse(const char *field, const char *text, uint64_t highest, number_set *set, struct error *error);

/* The first range of members at or after `number`. Its `first` is 0 if there is none. */
struct number_range numbers_from(const number_set *set, uint64_t number);
uint64_t numbers_count(const number_set *set);

#endif

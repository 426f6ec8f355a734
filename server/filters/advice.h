/* Warnings about names that match nothing, each with the nearest that would. Any thread. */
#ifndef SERVER_FILTERS_ADVICE_H
#define SERVER_FILTERS_ADVICE_H

#include "server/base/buffer.h"
#include "server/filters/filter.h"

typedef ARRAY_OF(const struct schema *) schema_list;
typedef ARRAY_OF(char *) warning_list;

/* Keeps LIMIT_WARNINGS at most, and none twice. */
PRINTF_LIKE(2) void warnings_add(warning_list *warnings, const char *format, ...);
void warnings_clear(warning_list *warnings);

/* Adds to an open array. */
void warnings_write(struct buffer *json, const warning_list *warnings);

/* Begin with `wanted`, and the rest zero. */
struct nearest {
    const char *wanted;
    const char *best; /* NULL until something is considered */
    size_t distance;  /* in edits, letter case aside */
    size_t effort;
};

void nearest_consider(struct nearest *nearest, const char *candidate);

/* `what` is as "event is called". */
void warn_of_unknown(warning_list *warnings, const char *field, const char *what, const struct nearest *nearest);

/* Each says nothing if there are no schemas, since nothing is known then. `field` begins the warning. */
void advise_on_provider(warning_list *warnings, const char *field, const char *pattern, const schema_list *schemas);
void advise_on_field(warning_list *warnings, const char *field, const char *name, const schema_list *schemas);

/* `filter` may be NULL. Only the schemas of providers that match the pattern count. */
void advise_on_filter(warning_list *warnings, const char *field, const struct filter *filter, const char *pattern,
                      const schema_list *schemas);

#endif

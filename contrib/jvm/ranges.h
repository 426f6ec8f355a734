/*
 * The JVM's code cache as a Ringside heap. Any thread may call.
 *
 * JVMTI's news is late, repeated and spread over threads, so this module remembers who owns each address: a repeat
 * changes nothing, and an unload never takes the code that has since replaced its method.
 */
#ifndef JVM_RANGES_H
#define JVM_RANGES_H

#include <ringside.h>
#include <stdbool.h>

struct range {
    enum ringside_code_kind kind;
    const char *start;
    const char *end;
    uint64_t method_id;
};

bool ranges_open(void);

/* Replaces what lies beneath. Returns as ringside_code_add_with does. */
int ranges_add(const struct range *range, const char *name, const struct ringside_code_options *options);

/* For news that may be stale: yields to whatever is there. */
void ranges_add_if_vacant(const struct range *range, const char *name);

/* A `method_id` of 0 matches any method. */
void ranges_remove_method(const char *start, uint64_t method_id);

#endif

/*
 * Where an isolate's builtins lie. They are part of Node's binary, but V8 may map a copy beside its generated code to
 * make calls shorter. Both copies run, and V8 reports only one: which one depends on its release.
 */
#ifndef NODE_ADAPTER_BUILTINS_H
#define NODE_ADAPTER_BUILTINS_H

#include <stdbool.h>

#include "v8.h"

struct builtins {
    const char *original;
    const char *copy; /* NULL if there is none */
    size_t size;
};

struct builtins builtins_locate(struct v8_isolate *isolate);

/* Whether the address is in either copy, and how far in. */
bool builtins_contain(const struct builtins *builtins, const char *address, size_t *offset);

#endif

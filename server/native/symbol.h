/* What is known of one address in a native module. Its strings belong to the job that found it. Any thread. */
#ifndef SERVER_NATIVE_SYMBOL_H
#define SERVER_NATIVE_SYMBOL_H

#include "server/native/wire.h"

/* Any string may be NULL. */
struct native_symbol {
    struct wire_symbol place;
    const char *name;
    const char *linkage_name; /* only if it differs from the name */
    const char *build_id;
    const char *warning; /* why less is known than the file should tell */
    const char *frames;  /* `place.frame_count` of them, innermost first, for native_frame_next */
};

struct native_frame {
    const char *function;
    const char *file;
    uint32_t line;
};

struct native_frame native_frame_next(const char **frames);

/* Fills `symbols` from a reply that has a NUL after its end. False if it is malformed. */
bool native_symbols_parse(const char *reply, size_t size, struct native_symbol *symbols, size_t count);

#endif

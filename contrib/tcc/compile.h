/* One source file through libtcc, the same when it is recorded and when it is replayed. For one thread. */
#ifndef TCC_COMPILE_H
#define TCC_COMPILE_H

#include <ringside_replay.h>

#include "world.h"

#define COMPILER_NAME "tcc"
#define OPTION_FLAGS "flags" /* more flags, after the command line's */

struct compilation {
    struct ringside_compilation_result result;
    struct ringside_compilation_output object;
    char *messages; /* warnings and errors, a line each */
    size_t messages_size;
};

/* `input` is the source's path and then the command line, each word with its NUL. `flags` may be NULL. */
void compile_source(struct compilation *compilation, struct world *world, struct bytes input, const char *flags);
void compilation_free(struct compilation *compilation);

#endif

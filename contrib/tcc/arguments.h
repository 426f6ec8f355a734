/* A compiler's command line, with its response files. Running out of memory ends the process. */
#ifndef TCC_ARGUMENTS_H
#define TCC_ARGUMENTS_H

#include "world.h"

struct words {
    char **items;
    size_t count;
};

/* All zeros is empty. */
struct arguments {
    struct words flags;
    struct words sources;
    struct words outputs; /* each -o */
    bool wants_objects;   /* -c */
    char error[512];

    struct words *next_goes_to; /* after a flag that takes a value */
    unsigned depth, response_files;
};

/* "@FILE" stands for the words of that file. On failure these set `error`. */
bool arguments_add(struct arguments *arguments, struct world *world, const char *word);

/* Blanks separate the words; quotes and backslashes keep them together. */
bool arguments_add_text(struct arguments *arguments, struct world *world, struct bytes text);

void arguments_free(struct arguments *arguments);

/* Returns its argument, which may not be NULL. */
void *must_have(void *memory);

#endif

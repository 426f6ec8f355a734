/* One context of a collection, for people and as JSON. */
#ifndef SERVER_CLI_CONTEXT_VIEW_H
#define SERVER_CLI_CONTEXT_VIEW_H

#include <stdio.h>

#include "server/cli/client.h"
#include "server/cli/collection.h"

/* The arguments may be users' text. */
#define print_line(...)                                    \
    do {                                                   \
        AUTO_FREE char *line = format_string(__VA_ARGS__); \
        print_safely(line, 0);                             \
        putchar('\n');                                     \
    } while (0)

/* Begins its object, with the members that a list has too. */
void context_begin_json(struct buffer *json, const struct context *context);

/* All of it. Each is a walk's `visit`. */
void context_print(struct walk *unused, const struct context *context);
void context_print_json(struct walk *unused, const struct context *context);

#endif

/* The runtimes that `ringside run` knows, and how each is made to load its adapter. */
#ifndef SERVER_CLI_RUN_RUNTIMES_H
#define SERVER_CLI_RUN_RUNTIMES_H

#include <stdbool.h>

#include "server/cli/run_program.h"

struct run_launch {
    struct run_program program;
    char **arguments;    /* the program's own, from its name on */
    char *first_option;  /* to go before them, or NULL; the caller frees it */
    char *second_option; /* the same, but a constant */
};

struct run_runtime;

/* NULL if there is none of that name. */
const struct run_runtime *run_runtime_named(const char *name);

/* "jvm, node, …", for messages. */
const char *run_runtime_names(void);

/* Never NULL: any program can have the agent preloaded. */
const struct run_runtime *run_runtime_of(const struct run_program *program);

/* Changes this process's environment and `launch`. On failure it has said why. */
bool run_runtime_prepare(const struct run_runtime *runtime, struct run_launch *launch);

#endif

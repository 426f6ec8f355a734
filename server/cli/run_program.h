/* Finds out what `ringside run` or `collect` is about to execute, without running it. */
#ifndef SERVER_CLI_RUN_PROGRAM_H
#define SERVER_CLI_RUN_PROGRAM_H

#include <limits.h>

/* As a shell has them. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

struct run_program {
    char path[PATH_MAX];
    char name[NAME_MAX + 1];        /* as given, without its folder */
    char target[NAME_MAX + 1];      /* the same, after following links */
    char interpreter[NAME_MAX + 1]; /* from a script's first line, looking through `env`; else empty */
    char interpreter_options[256];  /* the rest of that line */
    const char *refuses_preload;    /* why LD_PRELOAD would do nothing, or NULL */
};

/* Searches PATH as a shell does. Returns 0 or a negative errno. */
int run_program_find(struct run_program *program, const char *command);

/* Says why the command cannot run, given an errno, and returns the exit status for that. */
int run_program_explain(const char *command, int error);

#endif

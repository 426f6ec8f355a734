/* A subcommand's options, as one table that drives both parsing and --help. */
#ifndef SERVER_CLI_OPTIONS_H
#define SERVER_CLI_OPTIONS_H

#include "server/base/allocate.h"

#define EXIT_USAGE 64

typedef ARRAY_OF(const char *) text_list;

/* Exactly one of the last three is set. */
struct option_spec {
    const char *name;     /* with no dashes */
    const char *argument; /* such as "PATH"; NULL for a flag */
    const char *help;
    const char *variable; /* an environment variable that gives `text` its default, or NULL */
    const char **text;
    text_list *list; /* for an option that may be repeated */
    bool *flag;
};

struct command_line {
    const char *operands; /* for the usage line, such as "[PROCESS]"; NULL if there are none */
    int max_operands;     /* -1: any number, and options end at the first */
    const char *description;
    const struct option_spec *options; /* ends in an entry with no name; may be NULL */
};

/* Returns the index of the first operand. Exits after --help or --version, and on a usage error. */
int options_parse(int argc, char **argv, const struct command_line *command);

/* Prints the cause and a pointer to --help, and returns EXIT_USAGE. */
PRINTF_LIKE(1) int usage_error(const char *format, ...);

void print_version(void);

#endif

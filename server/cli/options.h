/* A subcommand's options, as one table that drives both parsing and --help. */
#ifndef SERVER_CLI_OPTIONS_H
#define SERVER_CLI_OPTIONS_H

#include "server/base/allocate.h"
#include "server/base/buffer.h"
#include "server/base/log.h"

#define EXIT_USAGE 64
#define MAX_COMMAND_OPTIONS 64

#define LEVEL_CHOICES LOG_LEVEL_CHOICES

/* Exactly one of `text`, `list` and `flag` is set. */
struct option_spec {
    const char *name; /* with no dashes */
    const char
        *argument; /* NULL for a flag; FILE, PATH, DIR, PROCESS and SESSION are completed, here and as operands */
    const char *help;
    const char *variable; /* gives `text` its default, and is only shown for the other kinds; may be NULL */
    const char **text;
    text_list *list; /* for an option that may be repeated */
    bool *flag;
    const char *choices; /* for help and completion, such as "cpu wall"; may be NULL */
    char letter;         /* its short form, or 0 */
};

struct command_line {
    const char *operands;        /* for the usage line, such as "[PROCESS]"; NULL if there are none */
    int max_operands;            /* -1: any number, and options end at the first */
    const char *operand_choices; /* as an option's */
    const char *description;
    const struct option_spec *options; /* ends in an entry with no name; may be NULL */
    const struct command *subcommands; /* the same; see options_run_subcommand */
};

struct command {
    const char *name;
    const char *summary;
    int (*run)(int argc, char **argv);
    const struct command_line *line;
};

/* Returns the index of the first operand. Exits after --help or --version, and on a usage error. */
int options_parse(int argc, char **argv, const struct command_line *command);

/* For a command whose operand, which may be NULL, is the same as its --process. Exits if both were given. */
void options_take_process(const char *operand, const char **process);

/* For a command that has nothing but subcommands: runs the one that argv[1] names. */
int options_run_subcommand(int argc, char **argv, const struct command_line *command);

/* Such as "-o, --output FILE", and "cpu, wall" or NULL. Both are to be freed. */
char *option_form(const struct option_spec *option);
char *option_choices(const struct option_spec *option);

/* Prints the cause and a pointer to --help, and returns EXIT_USAGE. */
PRINTF_LIKE(1) int usage_error(const char *format, ...);

void print_version(void);

/* Closes the object that has been begun, and prints it as one line. */
void print_json(struct buffer *json);

#endif

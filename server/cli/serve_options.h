/* The command line of `ringside serve`: its own few flags, and one for each of the server's options. */
#ifndef SERVER_CLI_SERVE_OPTIONS_H
#define SERVER_CLI_SERVE_OPTIONS_H

#include "server/config/options.h"

struct serve_arguments {
    const char *config;
    bool check;
    bool as_json;
    text_list flags[MAX_SERVER_OPTIONS]; /* in the order of the table */
};

/* Completes serve_command_line, before anything looks at the table of commands. */
void serve_list_options(void);

/* Exits as options_parse does. */
const struct serve_arguments *serve_parse_arguments(int argc, char **argv);

#endif

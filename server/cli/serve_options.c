#include "server/cli/serve_options.h"

#include <stdio.h>

#include "server/cli/commands.h"

#define OWN_OPTIONS 3

static struct serve_arguments arguments;

static struct option_spec options[OWN_OPTIONS + MAX_SERVER_OPTIONS] = {
    {"config", "FILE", "Options, sessions and triggers; read again on SIGHUP", "RINGSIDE_CONFIG",
     .text = &arguments.config},
    {"check", NULL, "Start nothing; print each value and its source, or what is wrong", .flag = &arguments.check},
    {"json", NULL, "Say in JSON where it listens, or what --check finds", .flag = &arguments.as_json},
};

_Static_assert(COUNT_OF(options) <= MAX_COMMAND_OPTIONS, "raise MAX_COMMAND_OPTIONS");

static struct {
    struct option_name variable;
    char help[160];
    bool is_on;
} rows[MAX_SERVER_OPTIONS];

const struct command_line serve_command_line = {
    .description =
        "Reads the processes that connect to its socket, and serves their events and code over HTTP and\n"
        "WebSocket. With no RINGSIDE_TOKEN or --token-file, a token is generated and kept in the data folder.\n"
        "\n"
        "Each option from --listen on is also a variable, and a key of the config file's [server] section. A flag\n"
        "wins over a variable, and that over the file. In a variable, commas part the values of an option that\n"
        "may be repeated. SIGHUP reads the file again, and SIGTERM ends the server.",
    .options = options,
};

void serve_list_options(void)
{
    for (size_t i = 0; server_option_table[i].name; i++) {
        const struct server_option *option = &server_option_table[i];
        rows[i].variable = server_option_variable(option);
        snprintf(rows[i].help, sizeof rows[i].help, "%s%s%s%s", option->help, option->preset ? "; default " : "",
                 option->preset ? option->preset : "", option->type == OPTION_LIST ? "; may be repeated" : "");
        options[OWN_OPTIONS + i] = (struct option_spec){
            option->name,
            option->argument,
            rows[i].help,
            rows[i].variable.text,
            .list = option->argument ? &arguments.flags[i] : NULL,
            .flag = option->argument ? NULL : &rows[i].is_on,
            .choices = option->choices,
        };
    }
}

const struct serve_arguments *serve_parse_arguments(int argc, char **argv)
{
    options_parse(argc, argv, &serve_command_line);
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (rows[i].is_on)
            ARRAY_APPEND(&arguments.flags[i], "true");
    return &arguments;
}

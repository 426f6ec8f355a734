#include <stdio.h>
#include <string.h>

#include "server/attach/dotnet/relay.h"
#include "server/cli/commands.h"
#include "server/cli/options.h"

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"serve", command_serve, "Run the server"},
    {"demo", command_demo, "Run sample workloads, and a server if there is none"},
    {"run", command_run, "Run a program with the agent, and its runtime's adapter"},
    {"attach", command_attach, "Adopt a running process that has no agent"},
    {"ps", command_ps, "List the processes that a server knows"},
    {"tail", command_tail, "Print events as they happen"},
    {"token", command_token, "Print the server's token"},
};

static void print_help(FILE *out)
{
    fputs("Usage: ringside COMMAND [OPTION]...\n\n"
          "Events and generated code from running processes, over HTTP and WebSocket.\n\nCommands:\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].summary);
    fputs("\n`ringside COMMAND --help` tells more, and `ringside --version` gives the version.\n", out);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(argv[1], "--version") == 0) {
        print_version();
        return EXIT_SUCCESS;
    }
    if (strcmp(argv[1], RELAY_COMMAND) == 0)
        return relay_main();
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return commands[i].run(argc - 1, argv + 1);
    return usage_error("\"%s\" is not a command", argv[1]);
}

#include <stdio.h>
#include <string.h>

#include "server/attach/dotnet/relay.h"
#include "server/cli/commands.h"
#include "server/cli/init.h"
#include "server/cli/options.h"
#include "server/cli/serve_options.h"

#define LIST_COMMAND(name, summary) {#name, summary, command_##name, &name##_command_line},
const struct command commands[] = {EACH_COMMAND(LIST_COMMAND){0}};

static void print_help(FILE *out)
{
    fputs("Usage: ringside COMMAND [OPTION]...\n\n" PROGRAM_SUMMARY ".\n\nCommands:\n", out);
    for (size_t i = 0; commands[i].name; i++)
        fprintf(out, "  %-11s %s\n", commands[i].name, commands[i].summary);
    fputs("\n`ringside COMMAND --help` tells more, and `ringside --version` gives the version.\n", out);
}

static int dispatch(int argc, char **argv)
{
    serve_list_options();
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
    if (strcmp(argv[1], "--complete") == 0)
        return complete_words(argc - 2, argv + 2);
    if (strcmp(argv[1], "--write-manual") == 0 && argc == 3)
        return write_manual(argv[2]);
    if (strcmp(argv[1], RELAY_COMMAND) == 0)
        return relay_main();
    /* `run` becomes its program, which should find itself where it would be without Ringside. */
    if (strcmp(argv[1], "run") != 0)
        init_stand_in();
    for (size_t i = 0; commands[i].name; i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return commands[i].run(argc - 1, argv + 1);
    return usage_error("\"%s\" is not a command", argv[1]);
}

int main(int argc, char **argv)
{
    int status = dispatch(argc, argv);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    log_line("cannot write the output");
    return status == EXIT_SUCCESS ? EXIT_FAILURE : status;
}

#include "server/cli/options.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "config.h"
#include "server/base/error.h"

#define MAX_OPTIONS 32

/* What getopt_long returns. */
enum {
    FIRST_OPTION = 256,
    HELP = 'h',
    VERSION_OPTION = FIRST_OPTION + MAX_OPTIONS,
};

static const char *command_name;

int usage_error(const char *format, ...)
{
    char cause[600];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    log_line("%s", cause);
    fprintf(stderr, "Try `ringside %s%s--help`.\n", command_name ? command_name : "", command_name ? " " : "");
    return EXIT_USAGE;
}

void print_version(void)
{
    puts("ringside " PACKAGE_VERSION);
}

static void print_help(const struct command_line *command)
{
    printf("Usage: ringside %s [OPTION]...%s%s\n\n%s\n\nOptions:\n", command_name, command->operands ? " " : "",
           command->operands ? command->operands : "", command->description);
    for (const struct option_spec *option = command->options; option && option->name; option++) {
        AUTO_FREE char *form = format_string("--%s %s", option->name, option->argument ? option->argument : "");
        printf("  %-20s %s", form, option->help);
        if (option->variable)
            printf(" (or %s)", option->variable);
        putchar('\n');
    }
    printf("  %-20s %s\n  %-20s %s\n", "--help", "Print this", "--version", "Print the version");
}

static void take(const struct option_spec *option, const char *argument)
{
    if (argument && !argument[0])
        exit(usage_error("--%s needs a value", option->name));
    if (option->flag)
        *option->flag = true;
    else if (option->list)
        ARRAY_APPEND(option->list, argument);
    else
        *option->text = argument;
}

int options_parse(int argc, char **argv, const struct command_line *command)
{
    command_name = argv[0];
    struct option table[MAX_OPTIONS + 3] = {{"help", no_argument, NULL, HELP},
                                            {"version", no_argument, NULL, VERSION_OPTION}};
    for (int i = 0; i < MAX_OPTIONS && command->options && command->options[i].name; i++) {
        const struct option_spec *option = &command->options[i];
        table[i + 2] =
            (struct option){option->name, option->argument ? required_argument : no_argument, NULL, FIRST_OPTION + i};
        const char *value = option->variable ? getenv(option->variable) : NULL;
        if (value && value[0])
            take(option, value);
    }

    opterr = 0;
    for (int found; (found = getopt_long(argc, argv, command->max_operands < 0 ? "+:h" : ":h", table, NULL)) != -1;) {
        if (found == HELP || found == VERSION_OPTION) {
            found == HELP ? print_help(command) : print_version();
            exit(EXIT_SUCCESS);
        }
        if (found == ':')
            exit(usage_error("%s needs a value", argv[optind - 1]));
        if (found == '?' && optopt > 0 && optopt < FIRST_OPTION)
            exit(usage_error("-%c is not an option of %s", optopt, command_name));
        if (found == '?' || !command->options)
            exit(usage_error("%s is not an option of %s", argv[optind - 1], command_name));
        take(&command->options[found - FIRST_OPTION], optarg);
    }
    if (command->max_operands >= 0 && argc - optind > command->max_operands)
        exit(usage_error("%s does not take \"%s\"", command_name, argv[optind + command->max_operands]));
    return optind;
}

#include "server/cli/options.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "config.h"
#include "server/base/buffer.h"
#include "server/base/error.h"

/* What getopt_long returns. */
enum {
    FIRST_OPTION = 256,
    HELP = 'h',
    VERSION_OPTION = FIRST_OPTION + MAX_COMMAND_OPTIONS,
};

static char command_name[64]; /* such as "collection merge" */

int usage_error(const char *format, ...)
{
    char cause[600];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    log_line("%s", cause);
    fprintf(stderr, "Try `ringside %s%s--help`.\n", command_name, command_name[0] ? " " : "");
    return EXIT_USAGE;
}

void print_version(void)
{
    puts("ringside " PACKAGE_VERSION);
}

void print_json(struct buffer *json)
{
    printf("%s}\n", buffer_text(json));
    fflush(stdout);
}

char *option_form(const struct option_spec *option)
{
    char short_form[] = {option->letter ? '-' : '\0', option->letter, ',', ' ', '\0'};
    return format_string("%s--%s%s%s", short_form, option->name, option->argument ? " " : "",
                         option->argument ? option->argument : "");
}

char *option_choices(const struct option_spec *option)
{
    struct buffer list = {0};
    for (const char *at = option->choices; at && *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        buffer_printf(&list, "%s%.*s", list.length ? ", " : "", (int)length, at);
        at += length;
    }
    return list.bytes;
}

static void print_help(const struct command_line *command)
{
    printf("Usage: ringside %s [OPTION]...%s%s\n\n%s\n", command_name, command->operands ? " " : "",
           command->operands ? command->operands : "", command->description);
    if (command->subcommands)
        puts("\nCommands:");
    for (const struct command *inner = command->subcommands; inner && inner->name; inner++)
        printf("  %-20s %s\n", inner->name, inner->summary);
    puts("\nOptions:");
    for (const struct option_spec *option = command->options; option && option->name; option++) {
        AUTO_FREE char *form = option_form(option);
        printf(strlen(form) > 20 ? "  %s\n                       %s" : "  %-20s %s", form, option->help);
        AUTO_FREE char *choices = option_choices(option);
        if (choices)
            printf(" (%s)", choices);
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
    size_t used = strlen(command_name);
    snprintf(command_name + used, sizeof command_name - used, "%s%s", used ? " " : "", argv[0]);
    optind = 0;
    struct option table[MAX_COMMAND_OPTIONS + 3] = {{"help", no_argument, NULL, HELP},
                                                    {"version", no_argument, NULL, VERSION_OPTION}};
    AUTO_BUFFER letters = {0};
    buffer_append_text(&letters, command->max_operands < 0 ? "+:h" : ":h");
    for (int i = 0; i < MAX_COMMAND_OPTIONS && command->options && command->options[i].name; i++) {
        const struct option_spec *option = &command->options[i];
        table[i + 2] =
            (struct option){option->name, option->argument ? required_argument : no_argument, NULL, FIRST_OPTION + i};
        if (option->letter)
            buffer_printf(&letters, "%c%s", option->letter, option->argument ? ":" : "");
        const char *value = option->variable && option->text ? getenv(option->variable) : NULL;
        if (value && value[0])
            take(option, value);
    }

    opterr = 0;
    for (int found; (found = getopt_long(argc, argv, buffer_text(&letters), table, NULL)) != -1;) {
        if (found == HELP || found == VERSION_OPTION) {
            found == HELP ? print_help(command) : print_version();
            exit(EXIT_SUCCESS);
        }
        if (found == ':')
            exit(usage_error("%s needs a value", argv[optind - 1]));
        if (found == '?' && optopt > 0 && optopt < FIRST_OPTION)
            exit(usage_error("-%c is not an option of %s", optopt, command_name));
        const char *word = argv[optind - 1 - (found != '?' && optarg == argv[optind - 1])];
        int length = (int)strcspn(word, "="); /* what follows may be a secret */
        if (found == '?' && optopt >= FIRST_OPTION)
            exit(usage_error("%.*s takes no value", length, word));
        /* getopt_long takes abbreviations, which a later option could make ambiguous. */
        if (found == '?' || !command->options ||
            (found >= FIRST_OPTION &&
             (size_t)length != strlen("--") + strlen(command->options[found - FIRST_OPTION].name)))
            exit(usage_error("%.*s is not an option of %s", length, word, command_name));
        int index = MAX(found - FIRST_OPTION, 0);
        while (found < FIRST_OPTION && command->options[index].letter != found)
            index++;
        take(&command->options[index], optarg);
    }
    if (command->max_operands >= 0 && argc - optind > command->max_operands)
        exit(usage_error("%s does not take \"%s\"", command_name, argv[optind + command->max_operands]));
    return optind;
}

void options_take_process(const char *operand, const char **process)
{
    if (operand && *process)
        exit(usage_error("give the process once"));
    *process = operand ? operand : *process;
}

int options_run_subcommand(int argc, char **argv, const struct command_line *command)
{
    struct command_line outer = *command;
    outer.max_operands = -1;
    int first = options_parse(argc, argv, &outer);
    if (first == argc)
        return usage_error("%s needs a command", command_name);
    for (const struct command *inner = command->subcommands; inner->name; inner++)
        if (strcmp(argv[first], inner->name) == 0)
            return inner->run(argc - first, argv + first);
    return usage_error("\"%s\" is not a command of %s", argv[first], command_name);
}

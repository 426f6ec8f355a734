/*
 * `ringside completion`. The scripts for the shells know nothing of the commands: they pass the words of the line to
 * `ringside --complete`, which answers from the table of commands. Its first line is "words", "files" or "folders".
 * After "words" come the candidates, each with a tab and a description.
 */
#include <stdio.h>

#include "server/base/parse.h"
#include "server/cli/client.h"
#include "server/cli/commands.h"
#include "server/http/embedded.h"
#include "server/json/writer.h"

/* A server that hangs must not hang the shell. */
#define SERVER_PATIENCE (2 * SECOND)

EMBED_TEXT(bash_script, "contrib/completion/ringside.bash");
EMBED_TEXT(zsh_script, "contrib/completion/ringside.zsh");
EMBED_TEXT(fish_script, "contrib/completion/ringside.fish");

static bool as_json;

const struct command_line completion_command_line = {
    .operands = "[SHELL]",
    .max_operands = 1,
    .operand_choices = "bash zsh fish",
    .description = "Prints the script that completes commands, options, processes and sessions in bash, zsh or fish.\n"
                   "`make install` puts these where the shells look. Else, in bash: source <(ringside completion bash)",
    .options =
        (const struct option_spec[]){
            {"json", NULL, "Print every command with its options instead", .flag = &as_json},
            {0},
        },
};

/* ---- The script, or the table ---- */

static void write_commands(struct buffer *json, const struct command *list)
{
    json_begin_array(json, "commands");
    for (const struct command *command = list; command && command->name; command++) {
        json_begin_object(json, NULL);
        json_string(json, "name", command->name);
        json_string(json, "summary", command->summary);
        json_string(json, "operands", command->line->operands);
        json_begin_array(json, "options");
        for (const struct option_spec *option = command->line->options; option && option->name; option++) {
            json_begin_object(json, NULL);
            json_string(json, "name", option->name);
            json_string(json, "argument", option->argument);
            json_string(json, "help", option->help);
            json_string(json, "variable", option->variable);
            json_end_object(json);
        }
        json_end_array(json);
        write_commands(json, command->line->subcommands);
        json_end_object(json);
    }
    json_end_array(json);
}

int command_completion(int argc, char **argv)
{
    static const char *const shells[] = {"bash", "zsh", "fish"};
    static const char *const scripts[] = {bash_script, zsh_script, fish_script};
    int operand = options_parse(argc, argv, &completion_command_line), shell;
    struct error error;
    if (as_json) {
        AUTO_BUFFER json = {0};
        json_begin_object(&json, NULL);
        write_commands(&json, commands);
        print_json(&json);
        return EXIT_SUCCESS;
    }
    if (!parse_choice("SHELL", operand < argc ? argv[operand] : "", shells, COUNT_OF(shells), &shell, &error))
        return usage_error("%s", error.detail);
    fputs(scripts[shell], stdout);
    return EXIT_SUCCESS;
}

/* ---- Completing ---- */

static struct client client = {.timeout = SERVER_PATIENCE};
static const struct option_spec client_options[] = {CLIENT_OPTIONS(client)};

/* What the words before the last one have said. */
struct place {
    const struct command *commands; /* one of these comes next, unless it is NULL */
    const struct command_line *line;
    const struct option_spec *option; /* its value comes next */
    int operands;
    bool options_ended;
    const char *typed;
};

/* Names come from processes, so one that a shell could take for more than a word is not offered. It has an id. */
static void offer(const struct place *place, const char *word, const char *description)
{
    static const char plain[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.+-";
    if (!word[0] || word[strspn(word, plain)] || strncmp(word, place->typed, strlen(place->typed)) != 0)
        return;
    printf("%s\t", word);
    print_safely(description, 0);
    putchar('\n');
}

static void offer_choices(const struct place *place, const char *choices)
{
    AUTO_FREE char *copy = copy_string(choices);
    for (char *rest = copy, *word; (word = strsep(&rest, " "));)
        offer(place, word, "");
}

static void offer_listed(const struct place *place, const char *list)
{
    AUTO_FREE char *path = format_string("/v1/%s", list);
    AUTO_JSON *reply = client_get_json(&client, path, &(struct error){0});
    const cJSON *item;
    cJSON_ArrayForEach (item, json_member(reply, list)) {
        if (member_text(item, "name")[0] != '-')
            offer(place, member_text(item, "name"), member_text(item, "state"));
        offer(place, member_text(item, "id"), member_text(item, "name"));
    }
}

/* `kind` is such as "FILE" or "[PROCESS]". */
static void complete_value(const struct place *place, const char *kind, const char *choices)
{
    static const char *const of_files[] = {"FILE", "PATH", "PROGRAM", "COLLECTION"};
    for (size_t i = 0; !choices && i < COUNT_OF(of_files); i++) {
        if (strstr(kind, of_files[i])) {
            puts("files");
            return;
        }
    }
    puts(strstr(kind, "DIR") ? "folders" : "words");
    if (choices)
        offer_choices(place, choices);
    else if (strstr(kind, "PROCESS"))
        offer_listed(place, "processes");
    else if (strstr(kind, "SESSION"))
        offer_listed(place, "sessions");
}

static void complete_option_name(const struct place *place)
{
    puts("words");
    for (const struct option_spec *option = place->line ? place->line->options : NULL; option && option->name;
         option++) {
        AUTO_FREE char *word = format_string("--%s", option->name);
        offer(place, word, option->help);
    }
    offer(place, "--help", "Print the help");
    offer(place, "--version", "Print the version");
}

/* `word` is "--name", "--name=value" or "-n". */
static const struct option_spec *find_option(const struct place *place, const char *word)
{
    size_t length = strcspn(word, "=");
    for (const struct option_spec *option = place->line ? place->line->options : NULL; option && option->name; option++)
        if (word[1] == '-' ? length == strlen(option->name) + 2 && strncmp(word + 2, option->name, length - 2) == 0
                           : length == 2 && word[1] == option->letter)
            return option;
    return NULL;
}

/* Keeps it if it says how to reach the server. */
static void take_value(const struct option_spec *option, const char *value)
{
    for (size_t i = 0; i < COUNT_OF(client_options) && value && value[0]; i++)
        if (strcmp(option->name, client_options[i].name) == 0)
            *client_options[i].text = value;
}

static bool is_option(const struct place *place, const char *word)
{
    return word[0] == '-' && !place->options_ended;
}

/* Bash makes a word of the "=" after an option. */
static void pass_word(struct place *place, const char *word)
{
    if (place->option) {
        if (strcmp(word, "=") == 0)
            return;
        take_value(place->option, word);
        place->option = NULL;
    } else if (strcmp(word, "--") == 0) {
        place->options_ended = true;
    } else if (is_option(place, word) && word[1]) {
        const struct option_spec *option = find_option(place, word);
        if (option && strchr(word, '='))
            take_value(option, strchr(word, '=') + 1);
        else if (option && option->argument)
            place->option = option;
    } else if (place->commands) {
        const struct command *command = place->commands;
        while (command->name && strcmp(command->name, word) != 0)
            command++;
        place->line = command->line;
        place->commands = command->line ? command->line->subcommands : NULL;
    } else {
        place->operands++;
        place->options_ended |= place->line && place->line->max_operands < 0;
    }
}

int complete_words(int count, char **words)
{
    struct place place = {
        .commands = commands,
        .typed = count > 0 ? words[count - 1] : "",
    };
    for (size_t i = 0; i < COUNT_OF(client_options); i++)
        take_value(&client_options[i], getenv(client_options[i].variable));
    for (int i = 0; i < count - 1; i++)
        pass_word(&place, words[i]);
    bool is_word = !is_option(&place, place.typed);
    if (place.option) {
        place.typed += strcmp(place.typed, "=") == 0;
        complete_value(&place, place.option->argument, place.option->choices);
    } else if (is_word && place.commands) {
        puts("words");
        for (const struct command *command = place.commands; command->name; command++)
            offer(&place, command->name, command->summary);
    } else if (is_word && place.line && place.line->operands &&
               (place.line->max_operands < 0 || place.operands < place.line->max_operands)) {
        complete_value(&place, place.line->operands, place.line->operand_choices);
    } else {
        complete_option_name(&place);
    }
    return EXIT_SUCCESS;
}

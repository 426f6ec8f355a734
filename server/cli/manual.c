/* The man pages, made from the table of commands when the program is built. */
#include <ctype.h>
#include <stdio.h>

#include "config.h"
#include "server/cli/commands.h"
#include "server/cli/output.h"

/* Packagers set this for builds that can be reproduced. */
static void append_date(struct buffer *page)
{
    const char *fixed = getenv("SOURCE_DATE_EPOCH");
    time_t seconds = fixed && fixed[0] ? (time_t)strtoll(fixed, NULL, 10) : time(NULL);
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    buffer_printf(page, "%04d-%02d-%02d", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday);
}

static void append_escaped(struct buffer *page, const char *text, size_t length)
{
    for (const char *at = text; at < text + length; at++) {
        const char *escape = *at == '\\'   ? "\\e"
                             : *at == '-'  ? "\\-"
                             : *at == '\'' ? "\\(aq"
                             : *at == '`'  ? "\\(ga"
                             : *at == '"'  ? "\\(dq"
                             : *at == '~'  ? "\\(ti"
                                           : NULL;
        if (*at == '.' && page->bytes[page->length - 1] == '\n')
            buffer_append_text(page, "\\&");
        buffer_append(page, escape ? escape : at, escape ? strlen(escape) : 1);
    }
}

/* Fills short lines of source. An empty line in the text begins a paragraph. */
static void append_text(struct buffer *page, const char *text)
{
    size_t line_start = page->length;
    for (const char *at = text + strspn(text, " \n"); *at; at += strspn(at, " \n")) {
        size_t length = strcspn(at, " \n");
        if (page->length > line_start) {
            bool breaks = page->length - line_start + length > 64 || page->bytes[page->length - 1] == '.';
            buffer_append_text(page, breaks ? "\n" : " ");
            line_start = breaks ? page->length : line_start;
        }
        append_escaped(page, at, length);
        at += length;
        if (strncmp(at, "\n\n", 2) == 0) {
            buffer_append_text(page, "\n.PP\n");
            line_start = page->length;
        }
    }
    buffer_append_text(page, "\n");
}

static void append_macro(struct buffer *page, const char *macro, const char *text)
{
    buffer_printf(page, "%s ", macro);
    append_escaped(page, text, strlen(text));
    buffer_append_text(page, "\n");
}

static void append_entry(struct buffer *page, const char *tag, const char *text)
{
    append_macro(page, ".TP\n.B", tag);
    append_text(page, text);
}

static void append_head(struct buffer *page, const char *name, const char *summary)
{
    buffer_append_text(page, ".TH ");
    for (const char *at = name; *at; at++)
        buffer_printf(page, "%c", toupper(*at));
    buffer_append_text(page, " 1 ");
    append_date(page);
    buffer_append_text(page, " \"Ringside " PACKAGE_VERSION "\"\n.SH NAME\n");
    AUTO_FREE char *line = format_string("%s - %c%s", name, tolower(summary[0]), summary + 1);
    append_text(page, line);
}

static void append_usage(struct buffer *page, const char *words, const struct command_line *line)
{
    AUTO_FREE char *rest = format_string("[OPTION]... %s", line->operands ? line->operands : "");
    append_macro(page, ".B", words);
    append_text(page, rest);
}

static void append_options(struct buffer *page, const struct option_spec *options)
{
    for (const struct option_spec *option = options; option && option->name; option++) {
        AUTO_FREE char *form = option_form(option), *choices = option_choices(option);
        AUTO_BUFFER help = {0};
        buffer_printf(&help, "%s.", option->help);
        if (choices)
            buffer_printf(&help, " One of: %s.", choices);
        if (option->variable)
            buffer_printf(&help, " The variable %s gives its default.", option->variable);
        append_entry(page, form, buffer_text(&help));
    }
}

static void append_command_page(struct buffer *page, const struct command *command)
{
    AUTO_FREE char *name = format_string("ringside-%s", command->name),
                   *words = format_string("ringside %s", command->name);
    append_head(page, name, command->summary);
    buffer_append_text(page, ".SH SYNOPSIS\n");
    append_usage(page, words, command->line);
    buffer_append_text(page, ".SH DESCRIPTION\n");
    append_text(page, command->line->description);
    buffer_append_text(page, ".SH OPTIONS\n");
    append_options(page, command->line->options);
    append_entry(page, "-h, --help", "Print the help.");
    append_entry(page, "--version", "Print the version.");
    if (command->line->subcommands)
        buffer_append_text(page, ".SH COMMANDS\n");
    for (const struct command *inner = command->line->subcommands; inner && inner->name; inner++) {
        AUTO_FREE char *inner_words = format_string("%s %s", words, inner->name);
        append_macro(page, ".SS", inner->name);
        append_usage(page, inner_words, inner->line);
        buffer_append_text(page, ".PP\n");
        append_text(page, inner->line->description);
        append_options(page, inner->line->options);
    }
    buffer_append_text(page, ".SH SEE ALSO\n.BR ringside (1)\n");
}

static void append_main_page(struct buffer *page)
{
    append_head(page, "ringside", PROGRAM_SUMMARY);
    buffer_append_text(page, ".SH SYNOPSIS\n");
    append_macro(page, ".B", "ringside");
    append_text(page, "COMMAND [OPTION]...");
    buffer_append_text(page, ".SH DESCRIPTION\nProcesses that use\n.BR ringside (3)\n");
    append_text(page,
                "write events and code ranges into shared memory. The server reads that memory, and answers clients.");
    buffer_append_text(page, ".SH COMMANDS\n");
    for (const struct command *command = commands; command->name; command++) {
        AUTO_FREE char *summary = format_string("%s. See", command->summary);
        append_entry(page, command->name, summary);
        buffer_printf(page, ".BR ringside\\-%s (1).\n", command->name);
    }
    buffer_append_text(page, ".SH ENVIRONMENT\n");
    append_text(page, "Beside those that stand for options:");
    append_entry(page, "RINGSIDE_TOKEN",
                 "The token. Without it the server generates one, which the same user's commands find.");
    append_entry(page, "NO_COLOR", "Unless it is empty, text has no colour.");
    buffer_append_text(page, ".SH EXIT STATUS\n");
    append_text(page, "0 for success, 1 for a failure, and 64 for a usage error, unless a command's page says more.");
    buffer_append_text(page, ".SH SEE ALSO\n.BR ringside (3)\n");
}

/* NULL is the program's own page. */
static bool write_page(const char *folder, const struct command *command, struct error *error)
{
    AUTO_FREE char *path = format_string("%s/ringside%s%s.1", folder, command ? "-" : "", command ? command->name : "");
    AUTO_BUFFER page = {0};
    if (command)
        append_command_page(&page, command);
    else
        append_main_page(&page);
    struct output output;
    return output_open(&output, path, false, error) &&
           output_close(&output, output_write(&output, page.bytes, page.length, error), error);
}

int write_manual(const char *folder)
{
    struct error error;
    bool written = write_page(folder, NULL, &error);
    for (const struct command *command = commands; written && command->name; command++)
        written = write_page(folder, command, &error);
    if (!written)
        log_line("%s", error.detail);
    return written ? EXIT_SUCCESS : EXIT_FAILURE;
}

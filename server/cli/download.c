/* `ringside download`. */
#include <stdio.h>

#include "server/cli/client.h"
#include "server/cli/commands.h"
#include "server/cli/output.h"
#include "server/exports/formats.h"
#include "server/json/writer.h"

static struct client client;

static struct {
    const char *format;
    const char *output;
    const char *color;
    struct selection_text selection;
    bool as_json;
} settings;

const struct command_line download_command_line = {
    .operands = "SESSION",
    .max_operands = 1,
    .description =
        "Saves what the session with that id or name holds now. With no --format, the extension of the output\n"
        "chooses one, and else it is a recording.",
    .options =
        (const struct option_spec[]){
            {"format", "FORMAT", "What to write", .text = &settings.format, .choices = EXPORT_FORMAT_NAMES},
            OUTPUT_OPTION(settings.output),
            {"filter", "FILTER", "Only events that pass, such as 'total > 100'", .text = &settings.selection.filter},
            {"from", "TIME", "Only from this time on, such as 2026-01-02T03:04:05Z", .text = &settings.selection.from},
            {"to", "TIME", "Only up to this time", .text = &settings.selection.to},
            COLOR_OPTION(settings.color),
            {"json", NULL, "Say in JSON what was saved; with no --output, write NDJSON", .flag = &settings.as_json},
            CLIENT_OPTIONS(client),
            {0},
        },
};

static const struct export_format *choose_format(struct error *error)
{
    const struct export_format *implied = settings.output    ? export_format_of_path(settings.output)
                                          : settings.as_json ? &ndjson_format
                                                             : NULL;
    return implied && !settings.format ? implied : export_format_named("--format", settings.format, error);
}

static void report(const struct export_format *format, uint64_t bytes)
{
    AUTO_BUFFER json = {0};
    json_begin_object(&json, NULL);
    json_string(&json, "path", settings.output);
    json_string(&json, "format", format->name);
    json_unsigned(&json, "bytes", bytes);
    print_json(&json);
}

int command_download(int argc, char **argv)
{
    int operand = options_parse(argc, argv, &download_command_line);
    if (operand == argc)
        return usage_error("download needs a session; `ringside sessions` lists them");
    if (settings.output && strcmp(settings.output, "-") == 0)
        settings.output = NULL;
    struct error error;
    bool color;
    const struct export_format *format = choose_format(&error);
    if (!format || !output_choose_color(settings.color, settings.output, &color, &error))
        return client_failure(&error);

    AUTO_BUFFER path = {0};
    client_add_session_path(&path, argv[operand], "/trace");
    client_add_query(&path, "format", format->name);
    client_add_query(&path, "color", color ? "true" : NULL);
    client_add_query(&path, "filter", settings.selection.filter);
    client_add_query(&path, "from", settings.selection.from);
    client_add_query(&path, "to", settings.selection.to);
    struct output output;
    if (!output_open(&output, settings.output, format->binary, &error) ||
        !output_close(&output, client_download(&client, buffer_text(&path), &output, &error), &error))
        return client_failure(&error);
    if (settings.as_json && settings.output)
        report(format, output.bytes);
    return EXIT_SUCCESS;
}

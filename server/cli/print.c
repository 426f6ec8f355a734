/* `ringside print`. */
#include "server/base/state_lock.h"
#include "server/cli/client.h"
#include "server/cli/commands.h"
#include "server/cli/output.h"
#include "server/exports/formats.h"
#include "server/recordings/load.h"
#include "server/recordings/stored.h"
#include "server/sessions/contents.h"

static struct {
    const char *format;
    const char *output;
    const char *color;
    struct selection_text selection;
    bool as_json;
    bool strict;
} settings;

const struct command_line print_command_line = {
    .operands = "FILE",
    .max_operands = 1,
    .description =
        "Prints a recording, or converts it. FILE may also be the folder of a session's files. What is damaged\n"
        "is skipped, and named on standard error. Times are UTC.",
    .options =
        (const struct option_spec[]){
            {"format", "FORMAT", "By default text, or what the output's name ends in", .text = &settings.format,
             .choices = EXPORT_FORMAT_NAMES},
            {"json", NULL, "The same as --format ndjson", .flag = &settings.as_json},
            OUTPUT_OPTION(settings.output),
            {"filter", "FILTER", "Only events that pass, such as 'total > 100'", .text = &settings.selection.filter},
            {"from", "TIME", "Only from this time on, in RFC 3339", .text = &settings.selection.from},
            {"to", "TIME", "Only up to this time", .text = &settings.selection.to},
            {"after", "SEQ", "Only the records past this one", .text = &settings.selection.after},
            {"strict", NULL, "Exit with 1 if the recording is damaged or cut short", .flag = &settings.strict},
            COLOR_OPTION(settings.color),
            {0},
        },
};

static const struct export_format *choose_format(struct error *error)
{
    const char *name = settings.as_json ? "ndjson" : settings.format;
    const struct export_format *of_path = !name && settings.output ? export_format_of_path(settings.output) : NULL;
    return of_path ? of_path : export_format_named("--format", name ? name : "text", error);
}

/* Returns whether there were none. */
static bool report_faults(const struct session *session)
{
    for (size_t i = 0;; i++) {
        AUTO_FREE char *fault = session_describe_fault(session, i, &(bool){false});
        if (!fault)
            return i == 0;
        log_line("%s", fault);
    }
}

static int print(struct recording *recording, const struct export_format *format, struct selection *selection,
                 struct export_options options)
{
    state_lock();
    struct session *session = stored_session_create(id_next('s'), recording, NULL);
    /* Exports are named for the session that was recorded, and not for this reading of it. */
    session->id = session->source.id.text[0] ? session->source.id : session->id;
    struct exporter *exporter = exporter_open(format, session, selection, options);
    state_unlock();
    struct error error;
    bool written = export_to_file(exporter, settings.output, &error);

    WITH_STATE_LOCK;
    exporter_close(exporter);
    bool is_whole = report_faults(session);
    session_forget(session);
    if (!written)
        return client_failure(&error);
    return is_whole || !settings.strict ? EXIT_SUCCESS : EXIT_FAILURE;
}

int command_print(int argc, char **argv)
{
    int operand = options_parse(argc, argv, &print_command_line);
    if (operand == argc)
        return usage_error("give the recording's file");
    if (settings.as_json && settings.format)
        return usage_error("give --json or --format, not both");
    struct error error;
    struct export_options options = {0};
    struct selection selection;
    const struct export_format *format = choose_format(&error);
    if (!format || !output_choose_color(settings.color, settings.output, &options.color, &error) ||
        !selection_parse(&selection, &settings.selection, &error))
        return client_failure(&error);

    struct recording *recording = recording_load(argv[operand], false, &error);
    if (recording)
        return print(recording, format, &selection, options);
    selection_clear(&selection);
    log_line("cannot read %s: %s", argv[operand], error.detail);
    return EXIT_FAILURE;
}

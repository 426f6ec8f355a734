/* What `ringside replay` and `ringside diff` share: their options, the run, and the report. */
#ifndef SERVER_CLI_REPLAYING_H
#define SERVER_CLI_REPLAYING_H

#include "server/cli/options.h"
#include "server/replay/job.h"

struct replay_settings {
    bool is_diff;
    const char *plugins[SIDE_COUNT];
    text_list options[SIDE_COUNT];
    bool ignores_stored_options;
    const char *contexts;
    const char *workers;
    const char *timeout;
    const char *repeats;
    const char *junit;
    bool as_json;
};

/* Rows for a command's table of options. */
/* clang-format off */
#define REPLAY_OPTIONS(settings) \
    {"plugin", "FILE", "The compiler; default: the plug-in that comes with Ringside for this collection", \
     .text = &(settings).plugins[SIDE_NEW]}, \
    {"option", "NAME=VALUE", "Override a stored option; may be repeated", .list = &(settings).options[SIDE_NEW]}, \
    {"ignore-stored-options", NULL, "Start from the compiler's defaults", .flag = &(settings).ignores_stored_options}, \
    {"context", "NUMBERS", "Only these contexts, such as 7 or 1-20,35", .text = &(settings).contexts}, \
    {"jobs", "N", "Worker processes; default: one for each processor; 0 compiles in this process, for a debugger", \
     .text = &(settings).workers, .letter = 'j'}, \
    {"timeout", "DURATION", "A compilation that takes longer has hung; default 60s", .text = &(settings).timeout}, \
    {"json", NULL, "Print the report as JSON", .flag = &(settings).as_json}, \
    {"junit", "FILE", "Also write it as JUnit XML", .text = &(settings).junit}
/* clang-format on */

typedef void report_printer(const struct replay_job *job, struct replay_report *report);

/* `path` is NULL if the user gave none. Returns the exit status. */
int replaying_run(const struct replay_settings *settings, const char *path, report_printer *print);

/* The first few of one verdict. */
void replaying_print_findings(const struct replay_job *job, const struct replay_report *report, enum verdict verdict);

/* Such as "120 contexts: 118 identical, 2 failed". */
void replaying_print_counts(const struct replay_report *report);

#endif

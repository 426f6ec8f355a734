#include "server/cli/replaying.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>

#include "proto/units.h"
#include "server/base/limits.h"
#include "server/base/parse.h"
#include "server/cli/client.h"
#include "server/cli/progress.h"
#include "server/replay/pool.h"
#include "server/replay/report.h"

#define PRINTED_FINDINGS 20

/* ---- From the command line to a job ---- */

static bool parse_options(const text_list *pairs, struct compiler_choice *choice, struct error *error)
{
    for (size_t i = 0; i < pairs->count; i++) {
        const char *pair = pairs->items[i], *equals = strchr(pair, '=');
        if (!equals || equals == pair)
            return fail(error, ERROR_INVALID, "the option \"%s\" is not of the form NAME=VALUE", pair);
        struct ringside_compiler_option option = {format_string("%.*s", (int)(equals - pair), pair), equals + 1};
        ARRAY_APPEND(&choice->options, option);
    }
    return true;
}

static const struct context *first_readable(struct replay_job *job)
{
    struct lost_run lost = {0};
    const struct context *context = NULL;
    for (struct number_range range; !context && (range = numbers_from(&job->contexts, lost.last + 1)).first;)
        context = collection_read(job->reader, range.first, &lost);
    return context;
}

static bool choose_plugin(struct replay_job *job, enum side side, const char *given, struct error *error)
{
    const char *flag = side == SIDE_BASE ? "--base" : "--plugin";
    const struct context *context = given ? NULL : first_readable(job);
    if (!given && !context)
        return fail(error, ERROR_NOT_FOUND, "%s has no context that can be read", job->reader->path);
    if ((job->compilers[side].plugin = plugin_find(given ? given : context->compiler, given)))
        return true;
    return given ? fail(error, ERROR_NOT_FOUND, "%s: there is no plug-in %s", flag, given)
                 : fail(error, ERROR_INVALID, "name the plug-in for the compiler \"%s\" with %s", context->compiler,
                        flag);
}

static bool parse_numbers(const struct replay_settings *settings, struct replay_job *job, struct error *error)
{
    cpu_set_t processors;
    uint64_t workers = sched_getaffinity(0, sizeof processors, &processors) == 0 ? CPU_COUNT(&processors) : 1;
    uint64_t repeats = 1;
    if ((settings->workers && !parse_count("--jobs", settings->workers, 0, LIMIT_REPLAY_WORKERS, &workers, error)) ||
        (settings->repeats && !parse_count("--repeat", settings->repeats, 1, LIMIT_REPLAY_REPEATS, &repeats, error)))
        return false;
    job->workers = (unsigned)workers;
    job->repeats = (unsigned)repeats;
    job->timeout = LIMIT_REPLAY_TIMEOUT;
    return !settings->timeout || (parse_duration(settings->timeout, &job->timeout) && job->timeout >= MILLISECOND) ||
           fail(error, ERROR_INVALID, "--timeout: \"%s\" is not a duration of 1ms or more, such as 10s",
                settings->timeout);
}

static bool prepare(const struct replay_settings *settings, struct replay_job *job, struct error *error)
{
    if (!parse_numbers(settings, job, error) ||
        !numbers_parse("--context", settings->contexts, job->reader->index.contexts, &job->contexts, error))
        return false;
    for (enum side side = settings->is_diff ? SIDE_BASE : SIDE_NEW; side < SIDE_COUNT; side++) {
        /* With no base of its own, a diff is between two sets of options. */
        const char *plugin = settings->plugins[side] ? settings->plugins[side] : settings->plugins[SIDE_NEW];
        job->compilers[side].ignores_stored_options = settings->ignores_stored_options;
        if (!parse_options(&settings->options[side], &job->compilers[side], error) ||
            !choose_plugin(job, side, plugin, error))
            return false;
    }
    return true;
}

static void release(struct replay_job *job)
{
    for (struct compiler_choice *choice = job->compilers; choice < job->compilers + SIDE_COUNT; choice++) {
        for (size_t i = 0; i < choice->options.count; i++)
            free((char *)choice->options.items[i].name);
        free(choice->options.items);
        free((char *)choice->plugin);
    }
    free(job->contexts.items);
}

/* ---- Printing ---- */

static void describe_counts(struct buffer *text, const struct tally *tally)
{
    for (size_t i = 0; i < VERDICT_COUNT; i++)
        if (tally->verdicts[i] > 0)
            buffer_printf(text, "%s%" PRIu64 " %s", text->length > 0 ? ", " : "", tally->verdicts[i], verdicts[i].name);
}

static void show_progress(const struct tally *tally)
{
    AUTO_BUFFER counts = {0};
    describe_counts(&counts, tally);
    progress_note("%s", buffer_text(&counts));
    progress_update(tally_total(tally));
}

void replaying_print_counts(const struct replay_report *report)
{
    const struct tally *tally = &report->tally;
    AUTO_BUFFER counts = {0};
    describe_counts(&counts, tally);
    printf("%" PRIu64 " context%s in %.2f s%s%s\n", tally_total(tally), tally_total(tally) == 1 ? "" : "s",
           (double)report->elapsed / SECOND, counts.length > 0 ? ": " : "", buffer_text(&counts));
    if (tally->rejected > 0)
        printf("Of the identical, the compiler rejects %" PRIu64 ", as it did before.\n", tally->rejected);
    if (tally->verdicts[VERDICT_SKIPPED] > 0)
        puts("The skipped are another compiler's.");
}

void replaying_print_findings(const struct replay_job *job, const struct replay_report *report, enum verdict verdict)
{
    const finding_list *findings = &report->findings[verdict];
    uint64_t rest = report->tally.verdicts[verdict];
    for (size_t i = 0; i < MIN(findings->count, PRINTED_FINDINGS); i++) {
        const struct finding *finding = &findings->items[i];
        printf("%s: context %" PRIu64, verdicts[verdict].name, finding->context);
        AUTO_FREE char *line =
            finding->count > 1
                ? format_string(" to %" PRIu64 ": %s", finding->context + finding->count - 1, finding->detail)
                : format_string("%s%s: %s", finding->name[0] ? ", " : "", finding->name, finding->detail);
        print_safely(line, 0);
        AUTO_FREE char *command = verdict == VERDICT_FAILED ? replay_reproduction(job, finding->context) : NULL;
        printf("\n%s%s%s", command ? "    " : "", command ? command : "", command ? "\n" : "");
        rest -= finding->count;
    }
    if (rest > 0)
        printf("%s: %" PRIu64 " more, which --json lists\n", verdicts[verdict].name, rest);
}

/* ---- The run ---- */

static bool write_junit(const char *path, const struct replay_job *job, const struct replay_report *report,
                        struct error *error)
{
    AUTO_BUFFER xml = {0};
    replay_report_write_junit(&xml, job, report);
    FILE *file = fopen(path, "we");
    bool written = file && fwrite(xml.bytes, xml.length, 1, file) == 1;
    return ((file && fclose(file) == 0) && written) ||
           fail(error, ERROR_SYSTEM, "cannot write %s: %s", path, strerror(errno));
}

static bool run(const struct replay_settings *settings, struct replay_job *job, struct replay_report *report,
                report_printer *print, struct error *error)
{
    progress_start(settings->is_diff ? "Comparing" : "Replaying", numbers_count(&job->contexts), "contexts");
    bool finished = replay_run(job, show_progress, report, error);
    progress_clear();
    if (!finished)
        return false;
    uint64_t total = tally_total(&report->tally);
    if (total > 0 && report->tally.verdicts[VERDICT_SKIPPED] == total)
        return fail(error, ERROR_NOT_FOUND, "the contexts are those of \"%s\", and the plug-in is for another compiler",
                    first_readable(job)->compiler);
    if (job->reader->index.damage)
        log_line("%s is damaged: %s", job->reader->path, job->reader->index.damage);

    if (settings->as_json) {
        AUTO_BUFFER json = {0};
        replay_report_write_json(&json, job, report);
        fwrite(json.bytes, json.length, 1, stdout);
    } else {
        print(job, report);
    }
    return !settings->junit || write_junit(settings->junit, job, report, error);
}

int replaying_run(const struct replay_settings *settings, const char *path, report_printer *print)
{
    if (!path)
        return usage_error("name a collection");
    struct error error;
    struct collection_reader reader;
    if (!collection_open(&reader, path, &error)) {
        log_line("%s", error.detail);
        return EXIT_FAILURE;
    }
    struct replay_job job = {.reader = &reader, .results_fd = -1};
    struct replay_report report = {0};
    int status = EXIT_FAILURE;
    if (prepare(settings, &job, &error) && run(settings, &job, &report, print, &error))
        status = replay_exit_status(&job, &report);
    else if (error.kind == ERROR_INVALID)
        status = usage_error("%s", error.detail);
    else
        log_line("%s", error.detail);
    replay_report_free(&report);
    release(&job);
    collection_close(&reader);
    return status;
}

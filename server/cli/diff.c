/* `ringside diff`. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "server/base/limits.h"
#include "server/base/parse.h"
#include "server/cli/client.h"
#include "server/cli/commands.h"
#include "server/cli/replaying.h"
#include "server/replay/listing.h"
#include "server/replay/pool.h"
#include "server/replay/report.h"

static struct replay_settings settings = {.is_diff = true};
static const char *top_text = "20", *listings_text = "3";
static uint64_t top, listings;

const struct command_line diff_command_line = {
    .operands = "FILE",
    .max_operands = 1,
    .description =
        "Compiles a collection's contexts with two compilers, or two sets of options, and compares the code\n"
        "with its relocations masked, its size, and the time to compile it. The exit status is replay's.",
    .options =
        (const struct option_spec[]){
            {"base", "FILE", "The compiler to compare with; default: the same one",
             .text = &settings.plugins[SIDE_BASE]},
            {"base-option", "NAME=VALUE", "As --option, for the base", .list = &settings.options[SIDE_BASE]},
            REPLAY_OPTIONS(settings),
            {"top", "N", "List so many of the largest changes; default 20", .text = &top_text},
            {"disassemble", "N", "Show so many of them side by side; default 3", .text = &listings_text},
            {"repeat", "N", "Compile each context N times, and count the fastest", .text = &settings.repeats},
            {0},
        },
};

static double percent(uint64_t before, uint64_t after)
{
    return before > 0 ? 100 * ((double)after - (double)before) / (double)before : 0;
}

static void print_totals(const struct tally *tally)
{
    const struct measures *base = &tally->sides[SIDE_BASE], *now = &tally->sides[SIDE_NEW];
    printf("\n%-18s %14s %14s %9s\n", "", "BASE", "NEW", "CHANGE");
    printf("%-18s %14" PRIu64 " %14" PRIu64 " %+8.2f%%  (%" PRIu64 " smaller, %" PRIu64 " larger)\n", "code, bytes",
           base->code_bytes, now->code_bytes, percent(base->code_bytes, now->code_bytes), tally->smaller,
           tally->larger);
    if (base->pgo_entries > 0 || now->pgo_entries > 0)
        printf("%-18s %14" PRIu64 " %14" PRIu64 " %+8.2f%%\n", "PGO entries", base->pgo_entries, now->pgo_entries,
               percent(base->pgo_entries, now->pgo_entries));
    printf("%-18s %14.3f %14.3f %+8.2f%%\n", "compile time, ms", (double)base->compile_ns / MILLISECOND,
           (double)now->compile_ns / MILLISECOND, percent(base->compile_ns, now->compile_ns));
}

static void print_changes(const finding_list *changes)
{
    if (changes->count > 0 && top > 0)
        printf("\n%8s %8s %8s %8s  %s\n", "CONTEXT", "BASE", "NEW", "CHANGE", "NAME");
    for (const struct finding *change = changes->items; change < changes->items + MIN(changes->count, top); change++) {
        printf("%8" PRIu64 " %8" PRIu64 " %8" PRIu64 " %+8" PRId64 "  ", change->context,
               change->sides[SIDE_BASE].code_bytes, change->sides[SIDE_NEW].code_bytes, finding_growth(change));
        AUTO_FREE char *words = format_string("%s: %s", change->name, change->detail);
        print_safely(finding_growth(change) != 0 ? change->name : words, 0);
        putchar('\n');
    }
}

/* No result is kept during the run, so this compiles the context once more. */
static bool fetch_results(const struct replay_job *whole, uint64_t context, struct buffer *parts)
{
    struct replay_job job = *whole;
    job.contexts = (number_set){&(struct number_range){context, context}, 1, 1};
    job.repeats = 1;
    job.results_fd = memfd_create("ringside-results", MFD_CLOEXEC);
    if (job.results_fd < 0)
        return false;
    struct replay_report report;
    struct error error;
    bool fetched = replay_run(&job, NULL, &report, &error);
    replay_report_free(&report);
    lseek(job.results_fd, 0, SEEK_SET);
    for (size_t side = 0; side < SIDE_COUNT && fetched; side++) {
        uint64_t size;
        fetched = read(job.results_fd, &size, sizeof size) == sizeof size && size <= RINGSIDE_MAX_COMPILATION &&
                  read(job.results_fd, buffer_reserve(&parts[side], size), size) == (ssize_t)size;
        parts[side].length = fetched ? size : 0;
    }
    close(job.results_fd);
    return fetched;
}

static void print_listing(const struct replay_job *job, const struct finding *change)
{
    struct buffer parts[SIDE_COUNT] = {0};
    struct result results[SIDE_COUNT] = {0};
    bool is_ready = fetch_results(job, change->context, parts);
    for (size_t side = 0; side < SIDE_COUNT && is_ready; side++)
        is_ready = !result_parse(&results[side], slice_of(&parts[side])) && results[side].has_code;
    struct lost_run lost;
    const struct context *context = collection_read(job->reader, change->context, &lost);

    AUTO_BUFFER text = {0};
    if (is_ready && context)
        listing_write_side_by_side(&text, context->target, &results[SIDE_BASE], &results[SIDE_NEW]);
    else
        buffer_append_text(&text, "  It did not compile a second time.\n");
    AUTO_FREE char *title = format_string("%s: %s", change->name, change->detail);
    printf("\nContext %" PRIu64 ", ", change->context);
    print_safely(title, 0);
    printf("\n%s", buffer_text(&text));
    for (size_t side = 0; side < SIDE_COUNT; side++) {
        result_free(&results[side]);
        buffer_free(&parts[side]);
    }
}

static void print_report(const struct replay_job *job, struct replay_report *report)
{
    for (enum verdict verdict = VERDICT_MISSING; verdict < VERDICT_COUNT; verdict++)
        replaying_print_findings(job, report, verdict);
    replaying_print_counts(report);
    print_totals(&report->tally);

    finding_list *changes = &report->findings[VERDICT_DIFFERENT];
    findings_sort_by_change(changes);
    print_changes(changes);
    for (size_t i = 0; i < MIN(changes->count, listings); i++)
        if (changes->items[i].is_measured)
            print_listing(job, &changes->items[i]);
}

int command_diff(int argc, char **argv)
{
    int first = options_parse(argc, argv, &diff_command_line);
    struct error error;
    if (!parse_count("--top", top_text, 0, LIMIT_REPLAY_FINDINGS, &top, &error) ||
        !parse_count("--disassemble", listings_text, 0, LIMIT_REPLAY_FINDINGS, &listings, &error))
        return usage_error("%s", error.detail);
    if (!settings.plugins[SIDE_BASE] && settings.options[SIDE_BASE].count + settings.options[SIDE_NEW].count == 0)
        return usage_error("both sides are the same; give --base, --option or --base-option");
    return replaying_run(&settings, argv[first], print_report);
}

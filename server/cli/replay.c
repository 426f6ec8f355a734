/* `ringside replay`. */
#include <inttypes.h>
#include <stdio.h>

#include "server/cli/commands.h"
#include "server/cli/replaying.h"

static struct replay_settings settings;

const struct command_line replay_command_line = {
    .operands = "FILE",
    .max_operands = 1,
    .description =
        "Compiles a collection's contexts again, with no runtime, and compares each result with the recorded\n"
        "one. The exit status is 0 if all is clean, 1 for failures, 2 for differences, and 3 if a query was\n"
        "not recorded. Under changed options a changed result is clean.",
    .options = (const struct option_spec[]){REPLAY_OPTIONS(settings), {0}},
};

static void print_report(const struct replay_job *job, struct replay_report *report)
{
    const struct tally *tally = &report->tally;
    for (enum verdict verdict = 0; verdict < VERDICT_COUNT; verdict++)
        if (verdicts[verdict].exit_status != 0)
            replaying_print_findings(job, report, verdict);
    replaying_print_counts(report);
    if (tally->new_layouts > 0)
        printf("PGO schemas laid out afresh: %" PRIu64 ". All schemas had %" PRIu64 " entries, and have %" PRIu64 ".\n",
               tally->new_layouts, tally->sides[SIDE_BASE].pgo_entries, tally->sides[SIDE_NEW].pgo_entries);
}

int command_replay(int argc, char **argv)
{
    int first = options_parse(argc, argv, &replay_command_line);
    return replaying_run(&settings, argv[first], print_report);
}

#include "server/replay/report.h"

#include <errno.h>
#include <inttypes.h>

#include "proto/utf8.h"
#include "server/base/limits.h"
#include "server/json/writer.h"

#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%"

#define VERDICT_TRAITS(constant, ...) {__VA_ARGS__},
const struct verdict_traits verdicts[VERDICT_COUNT] = {EACH_VERDICT(VERDICT_TRAITS)};

/* ---- Gathering ---- */

static int compare_numbers(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    return (a->context > b->context) - (a->context < b->context);
}

static int compare_changes(const void *left, const void *right)
{
    long long a = llabs(finding_growth(left)), b = llabs(finding_growth(right));
    return a != b ? (a < b) - (a > b) : compare_numbers(left, right);
}

void findings_sort_by_change(finding_list *findings)
{
    if (findings->count > 1)
        qsort(findings->items, findings->count, sizeof *findings->items, compare_changes);
}

static void keep_largest(finding_list *findings, size_t count)
{
    if (findings->count > count && count > 0)
        findings_sort_by_change(findings);
    for (; findings->count > count; findings->count--) {
        free(findings->items[findings->count - 1].name);
        free(findings->items[findings->count - 1].detail);
    }
}

void replay_report_add(struct replay_report *report, struct finding finding, const char *name, const char *detail)
{
    finding_list *findings = &report->findings[finding.verdict % VERDICT_COUNT];
    if (findings->count == 2 * LIMIT_REPLAY_FINDINGS)
        keep_largest(findings, LIMIT_REPLAY_FINDINGS);
    finding.name = copy_string(name);
    finding.detail = copy_string(detail);
    ARRAY_APPEND(findings, finding);
}

void replay_report_order(struct replay_report *report)
{
    for (finding_list *findings = report->findings; findings < report->findings + VERDICT_COUNT; findings++) {
        keep_largest(findings, LIMIT_REPLAY_FINDINGS);
        if (findings->count > 1)
            qsort(findings->items, findings->count, sizeof *findings->items, compare_numbers);
    }
}

void replay_report_free(struct replay_report *report)
{
    for (size_t i = 0; i < VERDICT_COUNT; i++) {
        keep_largest(&report->findings[i], 0);
        free(report->findings[i].items);
    }
}

uint64_t tally_total(const struct tally *tally)
{
    uint64_t total = 0;
    for (size_t i = 0; i < VERDICT_COUNT; i++)
        total += tally->verdicts[i];
    return total;
}

int replay_exit_status(const struct replay_job *job, const struct replay_report *report)
{
    int status = job->reader->index.damage ? verdicts[VERDICT_LOST].exit_status : 0;
    for (size_t i = 0; i < VERDICT_COUNT; i++)
        if (report->tally.verdicts[i] > 0 && verdicts[i].exit_status > 0)
            status = status ? MIN(status, verdicts[i].exit_status) : verdicts[i].exit_status;
    return status;
}

/* ---- The command that reproduces a finding ---- */

static void append_word(struct buffer *command, const char *word)
{
    bool needs_quotes = !word[0] || word[strspn(word, SHELL_SAFE)];
    buffer_printf(command, "%s%s", command->length > 0 ? " " : "", needs_quotes ? "'" : "");
    for (; *word; word++)
        buffer_append(command, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    buffer_append_text(command, needs_quotes ? "'" : "");
}

static void append_compiler(struct buffer *command, const struct compiler_choice *choice, const char *plugin_flag,
                            const char *option_flag)
{
    append_word(command, plugin_flag);
    append_word(command, choice->plugin);
    for (size_t i = 0; i < choice->options.count; i++) {
        AUTO_FREE char *pair = format_string("%s=%s", choice->options.items[i].name, choice->options.items[i].value);
        append_word(command, option_flag);
        append_word(command, pair);
    }
}

char *replay_reproduction(const struct replay_job *job, uint64_t context)
{
    struct buffer command = {0};
    append_word(&command, program_invocation_name);
    append_word(&command, job_is_diff(job) ? "diff" : "replay");
    if (job_is_diff(job))
        append_compiler(&command, &job->compilers[SIDE_BASE], "--base", "--base-option");
    append_compiler(&command, &job->compilers[SIDE_NEW], "--plugin", "--option");
    if (job->compilers[SIDE_NEW].ignores_stored_options)
        append_word(&command, "--ignore-stored-options");
    if (job->timeout != LIMIT_REPLAY_TIMEOUT)
        buffer_printf(&command, " --timeout %" PRId64 "ms", job->timeout / MILLISECOND);
    buffer_printf(&command, " --context %" PRIu64 "%s", context, job->reader->path[0] == '-' ? " --" : "");
    append_word(&command, job->reader->path);
    return buffer_text(&command);
}

/* ---- JSON ---- */

static void write_sides(struct buffer *json, const struct measures *sides, bool with_layout)
{
    for (size_t side = 0; side < SIDE_COUNT; side++) {
        json_begin_object(json, side == SIDE_BASE ? "base" : "new");
        json_unsigned(json, "code_bytes", sides[side].code_bytes);
        json_unsigned(json, "pgo_entries", sides[side].pgo_entries);
        if (with_layout)
            json_unsigned(json, "pgo_bytes", sides[side].pgo_bytes);
        if (sides[side].compile_ns > 0)
            json_unsigned(json, "compile_ns", sides[side].compile_ns);
        json_end_object(json);
    }
}

static void write_finding(struct buffer *json, const struct replay_job *job, const struct finding *finding)
{
    json_begin_object(json, NULL);
    json_unsigned(json, "context", finding->context);
    if (finding->verdict == VERDICT_LOST)
        json_unsigned(json, "count", finding->count);
    json_string(json, "name", finding->name);
    json_string(json, "verdict", verdicts[finding->verdict].name);
    json_string(json, "detail", finding->detail);
    if (finding->is_measured)
        write_sides(json, finding->sides, true);
    AUTO_FREE char *command = finding->verdict == VERDICT_FAILED ? replay_reproduction(job, finding->context) : NULL;
    if (command)
        json_string(json, "reproduce", command);
    json_end_object(json);
}

static uint64_t count_listed(const finding_list *findings)
{
    uint64_t count = 0;
    for (size_t i = 0; i < findings->count; i++)
        count += findings->items[i].count;
    return count;
}

void replay_report_write_json(struct buffer *json, const struct replay_job *job, const struct replay_report *report)
{
    const struct tally *tally = &report->tally;
    json_begin_object(json, NULL);
    json_string(json, "collection", job->reader->path);
    json_string(json, "damage", job->reader->index.damage);
    json_unsigned(json, "status", (uint64_t)replay_exit_status(job, report));
    json_unsigned(json, "contexts", tally_total(tally));
    for (size_t i = 0; i < VERDICT_COUNT; i++)
        json_unsigned(json, verdicts[i].name, tally->verdicts[i]);
    json_unsigned(json, "rejected", tally->rejected);
    json_unsigned(json, "new_layouts", tally->new_layouts);
    json_unsigned(json, "smaller", tally->smaller);
    json_unsigned(json, "larger", tally->larger);
    write_sides(json, tally->sides, false);
    json_unsigned(json, "compile_ns", tally->compile_ns);
    json_unsigned(json, "elapsed_ns", (uint64_t)report->elapsed);

    uint64_t unlisted = 0;
    json_begin_array(json, "findings");
    for (size_t verdict = VERDICT_COUNT; verdict-- > 0;) {
        const finding_list *findings = &report->findings[verdict];
        for (size_t i = 0; i < findings->count; i++)
            write_finding(json, job, &findings->items[i]);
        unlisted += verdicts[verdict].is_listed ? tally->verdicts[verdict] - count_listed(findings) : 0;
    }
    json_end_array(json);
    json_unsigned(json, "unlisted", unlisted);
    json_end_object(json);
    buffer_append_text(json, "\n");
}

/* ---- JUnit ---- */

static void append_xml(struct buffer *xml, const char *text)
{
    AUTO_FREE char *line = allocate(3 * strlen(text) + 1);
    *utf8_copy_line(line, text, strlen(text)) = '\0';
    for (const char *at = line; *at; at++) {
        /* XML has no way to write U+FFFE and U+FFFF. */
        if (strncmp(at, "\xef\xbf\xbe", 3) == 0 || strncmp(at, "\xef\xbf\xbf", 3) == 0) {
            buffer_append_text(xml, "\xef\xbf\xbd");
            at += 2;
        } else if (strchr("<>&\"", *at)) {
            buffer_printf(xml, "&#%d;", *at);
        } else {
            buffer_append(xml, at, 1);
        }
    }
}

struct junit {
    struct buffer cases;
    size_t tests, failures, skipped;
};

/* `command` may be NULL. */
static void add_case(struct junit *junit, enum verdict verdict, const char *name, const char *detail,
                     const char *command)
{
    struct buffer *xml = &junit->cases;
    bool skipped = verdict == VERDICT_MISSING || verdict == VERDICT_SKIPPED;
    bool failed = !skipped && verdicts[verdict].exit_status != 0;
    junit->tests++;
    junit->skipped += skipped;
    junit->failures += failed;
    buffer_printf(xml, "    <testcase classname=\"%s\" name=\"", verdicts[verdict].name);
    append_xml(xml, name);
    buffer_append_text(xml, "\">");
    if (skipped || failed) {
        buffer_printf(xml, "<%s message=\"", skipped ? "skipped" : "failure");
        append_xml(xml, detail);
        buffer_append_text(xml, "\">");
        append_xml(xml, command ? command : "");
        buffer_printf(xml, "</%s>", skipped ? "skipped" : "failure");
    }
    buffer_append_text(xml, "</testcase>\n");
}

/* Clean contexts are one case together, since CI systems choke on a million. */
static void add_cases(struct junit *junit, const struct replay_job *job, const struct replay_report *report,
                      enum verdict verdict)
{
    const finding_list *findings = &report->findings[verdict];
    uint64_t rest = report->tally.verdicts[verdict];
    for (size_t i = 0; verdicts[verdict].exit_status != 0 && i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        AUTO_FREE char *name = format_string("%" PRIu64 " %s", finding->context, finding->name);
        AUTO_FREE char *command = replay_reproduction(job, finding->context);
        add_case(junit, verdict, name, finding->detail, command);
        rest -= finding->count;
    }
    AUTO_FREE char *name = format_string("%" PRIu64 " contexts", rest);
    if (rest > 0)
        add_case(junit, verdict, name, verdicts[verdict].name, NULL);
}

void replay_report_write_junit(struct buffer *xml, const struct replay_job *job, const struct replay_report *report)
{
    struct junit junit = {0};
    if (job->reader->index.damage)
        add_case(&junit, VERDICT_LOST, "the collection", job->reader->index.damage, NULL);
    for (size_t verdict = 0; verdict < VERDICT_COUNT; verdict++)
        add_cases(&junit, job, report, verdict);
    buffer_append_text(xml, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite name=\"");
    append_xml(xml, job->reader->path);
    buffer_printf(xml, "\" tests=\"%zu\" failures=\"%zu\" errors=\"0\" skipped=\"%zu\" time=\"%.3f\">\n", junit.tests,
                  junit.failures, junit.skipped, (double)report->elapsed / SECOND);
    buffer_printf(xml, "%s  </testsuite>\n</testsuites>\n", buffer_text(&junit.cases));
    buffer_free(&junit.cases);
}

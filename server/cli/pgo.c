/* `ringside pgo`. */
#include <limits.h>
#include <stdio.h>

#include "proto/pgo/file.h"
#include "server/cli/client.h"
#include "server/cli/commands.h"
#include "server/cli/output.h"
#include "server/json/writer.h"
#include "server/pgo/report.h"

static struct client client;
static const char *process, *method, *limit, *output_path;
static bool as_json;

static bool read_files(struct pgo_profile *sum, char **paths, int count, struct error *error)
{
    for (int i = 0; i < count; i++) {
        AUTO_PGO_PROFILE profile = {0};
        const char *reason = NULL;
        int result = pgo_file_read(&profile, paths[i], &reason);
        if (result < 0)
            return fail(error, ERROR_SYSTEM, "%s: %s", paths[i], reason ? reason : strerror(-result));
        if (!pgo_profile_absorb(sum, &profile) || !pgo_profile_merge(sum))
            out_of_memory();
    }
    return true;
}

static bool request_pgo(const char *key, const char *suffix, struct buffer *reply, struct error *error)
{
    AUTO_BUFFER path = {0};
    buffer_append_text(&path, "/v1/processes/");
    client_add_escaped(&path, key);
    buffer_append_text(&path, suffix);
    client_add_query(&path, "method", method);
    client_add_query(&path, "limit", limit);
    return client_request(&client, "GET", buffer_text(&path), NULL, reply, error);
}

static void warn_of_missing_methods(const cJSON *report)
{
    if (strcmp(member_text(report, "refused"), "0") != 0)
        log_line("%s methods and names found no room; raise RINGSIDE_PGO_BUFFER", member_text(report, "refused"));
    if (cJSON_IsString(json_member(report, "error")))
        log_line("%s", member_text(report, "error"));
}

/* ---- show ---- */

static const struct command_line show_line = {
    .operands = "[FILE]...",
    .max_operands = INT_MAX,
    .description = "Shows the hottest methods of the sum of saved profiles, or of a process, with what they have met.",
    .options =
        (const struct option_spec[]){
            {"process", "PROCESS", "Show this process's live counters", .text = &process},
            {"method", "PATTERN", "Only these methods, with * and ? as wildcards; adds blocks and edges",
             .text = &method},
            {"limit", "N", "At most this many methods; default 100", .text = &limit},
            {"json", NULL, "Print JSON, as the server does", .flag = &as_json},
            CLIENT_OPTIONS(client),
            {0},
        },
};

static void print_histogram(const cJSON *histogram)
{
    printf("%28s  at %s, %ss:", member_text(histogram, "count"), member_text(histogram, "site"),
           member_text(histogram, "kind"));
    const cJSON *likely;
    cJSON_ArrayForEach (likely, json_member(histogram, "likely")) {
        const char *key = cJSON_IsString(json_member(likely, "name")) ? "name"
                          : json_member(likely, "value")              ? "value"
                                                                      : "handle";
        putchar(' ');
        print_safely(member_text(likely, key), 0);
        printf(" %s%%%s", member_text(likely, "likelihood"), likely->next ? "," : "");
    }
    putchar('\n');
}

static void print_method(const cJSON *each)
{
    printf("%13s %14s  ", member_text(each, "weight"), member_text(each, "calls"));
    print_safely(member_text(each, "name"), 0);
    putchar('\n');
    const cJSON *row, *detail = method ? each : NULL;
    cJSON_ArrayForEach (row, json_member(detail, "blocks"))
        printf("%28s  at %s, block\n", member_text(row, "count"), member_text(row, "site"));
    cJSON_ArrayForEach (row, json_member(detail, "edges"))
        printf("%28s  at %s, edge to %s\n", member_text(row, "count"), member_text(row, "site"),
               member_text(row, "target"));
    cJSON_ArrayForEach (row, json_member(each, "histograms"))
        if (json_member(row, "likely")->child)
            print_histogram(row);
}

static void print_report(const cJSON *report)
{
    const cJSON *each, *methods = json_member(report, "methods");
    printf("%13s %14s  %s\n", "WEIGHT", "COUNT", "METHOD");
    cJSON_ArrayForEach (each, methods)
        print_method(each);
    printf("\nMethods: %d of %s. Runs: %s.\n", cJSON_GetArraySize(methods), member_text(report, "total_methods"),
           member_text(report, "runs"));
    warn_of_missing_methods(report);
}

static bool report_files(char **paths, int count, const struct pgo_choice *choice, struct buffer *json,
                         struct error *error)
{
    struct pgo_report report = {.is_saved = true};
    bool reported = read_files(&report.profile, paths, count, error);
    report.total_methods = pgo_keep_hottest(&report.profile, choice);
    reported = reported && pgo_report_write(json, &report, error);
    buffer_append_text(json, "\n");
    pgo_profile_free(&report.profile);
    return reported;
}

static int show(int argc, char **argv)
{
    int first = options_parse(argc, argv, &show_line);
    struct error error;
    struct pgo_choice choice;
    if ((first < argc) == (process != NULL))
        return usage_error("give either files or --process");
    if (!pgo_choice_parse(&choice, method, limit, &error))
        return usage_error("--%s", error.detail);
    choice.by_name_only = !process;
    AUTO_BUFFER json = {0};
    if (process ? !request_pgo(process, "/pgo", &json, &error)
                : !report_files(argv + first, argc - first, &choice, &json, &error))
        return client_failure(&error);
    if (as_json) {
        fputs(buffer_text(&json), stdout);
        return EXIT_SUCCESS;
    }
    AUTO_JSON *report = cJSON_Parse(buffer_text(&json));
    print_report(report);
    return EXIT_SUCCESS;
}

/* ---- save and merge ---- */

#define SAVING_OPTIONS                                                               \
    OUTPUT_OPTION(output_path),                                                      \
    {                                                                                \
        "json", NULL, "Say in JSON what was saved; needs --output", .flag = &as_json \
    }

static const struct command_line save_line = {
    .operands = "PROCESS",
    .max_operands = 1,
    .description = "Saves the counters of a process, live or exited, as a profile that a later run can load.",
    .options = (const struct option_spec[]){SAVING_OPTIONS, CLIENT_OPTIONS(client), {0}},
};

static const struct command_line merge_line = {
    .operands = "FILE...",
    .max_operands = INT_MAX,
    .description = "Adds profiles up. Methods whose code or schema differs stay apart. The output may be an input.",
    .options = (const struct option_spec[]){SAVING_OPTIONS, {0}},
};

static int write_output(const void *bytes, size_t size)
{
    struct error error;
    struct output output;
    if (as_json && (!output_path || strcmp(output_path, "-") == 0))
        return usage_error("--json needs --output, since the profile would go to standard output too");
    bool written = output_open(&output, output_path, true, &error) &&
                   output_close(&output, output_write(&output, bytes, size, &error), &error);
    if (!written)
        return client_failure(&error);
    if (as_json) {
        AUTO_BUFFER json = {0};
        json_begin_object(&json, NULL);
        json_string(&json, "path", output_path);
        json_unsigned(&json, "bytes", size);
        print_json(&json);
    }
    return EXIT_SUCCESS;
}

static int save(int argc, char **argv)
{
    int first = options_parse(argc, argv, &save_line);
    if (first == argc)
        return usage_error("give a PROCESS");
    struct error error;
    AUTO_BUFFER profile = {0};
    AUTO_BUFFER json = {0};
    if (!request_pgo(argv[first], "/pgo/profile", &profile, &error) ||
        !request_pgo(argv[first], "/pgo?limit=1", &json, &error))
        return client_failure(&error);
    AUTO_JSON *report = cJSON_Parse(buffer_text(&json));
    warn_of_missing_methods(report);
    return write_output(profile.bytes, profile.length);
}

static int merge(int argc, char **argv)
{
    int first = options_parse(argc, argv, &merge_line);
    if (first == argc)
        return usage_error("give at least one FILE");
    struct error error;
    AUTO_PGO_PROFILE sum = {0};
    if (!read_files(&sum, argv + first, argc - first, &error))
        return client_failure(&error);
    AUTO_FREE uint8_t *bytes = NULL;
    ssize_t size = pgo_encode(&sum, &bytes);
    if (size < 0)
        log_line("the profiles cannot be merged: %s", strerror((int)-size));
    return size < 0 ? EXIT_FAILURE : write_output(bytes, (size_t)size);
}

const struct command_line pgo_command_line = {
    .description = "Works on what a compiler's instrumented code has counted.",
    .subcommands =
        (const struct command[]){
            {"show", "Show hot methods and likely classes", show, &show_line},
            {"save", "Save a process's counters as a profile", save, &save_line},
            {"merge", "Add profiles up", merge, &merge_line},
            {0},
        },
};

int command_pgo(int argc, char **argv)
{
    return options_run_subcommand(argc, argv, &pgo_command_line);
}

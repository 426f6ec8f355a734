/*
 * `ringside profile`. It samples into a session of its own, so that Ctrl-C keeps what was taken, and so that the table
 * and the file are of the same samples.
 */
#include <signal.h>
#include <stdio.h>

#include "proto/units.h"
#include "server/base/limits.h"
#include "server/base/parse.h"
#include "server/cli/client.h"
#include "server/cli/commands.h"
#include "server/cli/output.h"
#include "server/cli/profile_recording.h"
#include "server/cli/profile_table.h"
#include "server/cli/progress.h"
#include "server/json/writer.h"
#include "server/profiles/formats/format.h"

#define POLL_PERIOD (100 * MILLISECOND)

static struct client client;

static struct {
    const char *process;
    const char *duration;
    const char *frequency;
    const char *mode;
    const char *session;
    const char *recording;
    const char *from;
    const char *to;
    const char *filter;
    const char *output;
    const char *format;
    const char *top;
    bool as_json;
} settings = {.top = "20"};

const struct command_line profile_command_line = {
    .operands = "[PROCESS]",
    .max_operands = 1,
    .description =
        "Samples the stacks of the process with that id, pid or name, and lists the functions that take the\n"
        "most time. Ctrl-C ends the sampling early. With --session or --recording it uses earlier samples.",
    .options =
        (const struct option_spec[]){
            {"process", "PROCESS", "The same as the operand", .text = &settings.process},
            {"duration", "DURATION", "How long to sample; default 10s", .text = &settings.duration},
            {"frequency", "HZ", "Samples a second of each thread; default 99", .text = &settings.frequency},
            {"mode", "MODE", "Default cpu; wall includes waiting", .text = &settings.mode, .choices = "cpu wall"},
            {"session", "SESSION", "Use the samples in this session", .text = &settings.session},
            {"recording", "FILE", "Use the samples in this file, which needs no server", .text = &settings.recording},
            {"from", "TIME", "Of earlier samples, those from this RFC 3339 time on", .text = &settings.from},
            {"to", "TIME", "Of earlier samples, those up to this time", .text = &settings.to},
            {"filter", "FILTER", "Only some samples, such as 'tid == 42'", .text = &settings.filter},
            {"output", "FILE", "Also write the profile here; - is standard output", .text = &settings.output,
             .letter = 'o'},
            {"format", "FORMAT", "Default by the file's name, else pprof", .text = &settings.format,
             .choices = "pprof speedscope folded json"},
            {"top", "N", "Rows in the table; default 20", .text = &settings.top},
            {"json", NULL, "Print the whole profile as JSON", .flag = &settings.as_json},
            CLIENT_OPTIONS(client),
            {0},
        },
};

struct plan {
    struct profile_options options;
    int64_t duration;
    uint64_t rows;
    struct selection selection;
    /* Where the samples are, once there are any: on the server, or here. */
    char *session_path;
    struct profile *recorded;
    const struct profile_format *format;
    bool has_output;
    struct output output;
};

static volatile sig_atomic_t interrupted;
static struct sigaction earlier_action;

static void on_interrupt(int number)
{
    interrupted = true;
    sigaction(number, &earlier_action, NULL); /* a second one ends the command */
}

static bool is_live(void)
{
    return !settings.session && !settings.recording;
}

static bool check_combination(struct error *error)
{
    if (settings.session && settings.recording)
        return fail(error, ERROR_INVALID, "give --session or --recording, not both");
    if (!is_live() && (settings.duration || settings.frequency || settings.mode))
        return fail(error, ERROR_INVALID, "--duration, --frequency and --mode do not go with earlier samples");
    if (is_live() && (settings.from || settings.to))
        return fail(error, ERROR_INVALID, "--from and --to need --session or --recording");
    if (is_live() && !settings.process)
        return fail(error, ERROR_INVALID, "give the process; `ringside ps` lists them");
    return !(settings.as_json && (settings.output || settings.format)) ||
           fail(error, ERROR_INVALID, "--json is --format json --output -, so give one or the other");
}

/* Before the sampling, so that a bad path wastes no time. */
static bool open_output(struct plan *plan, struct error *error)
{
    const char *format = settings.as_json ? "json" : settings.format;
    plan->format = !format && settings.output ? profile_format_of_file(settings.output) : NULL;
    plan->format = plan->format ? plan->format : profile_format_parse("--format", format, error);
    if (!plan->format || !(format || settings.output))
        return plan->format != NULL;
    plan->has_output = output_open(&plan->output, settings.output, plan->format->write == profile_write_pprof, error);
    return plan->has_output;
}

static bool make_plan(struct plan *plan, struct error *error)
{
    const char *duration = settings.duration ? settings.duration : "10s";
    struct selection_text selection = {settings.from, settings.to, settings.filter, NULL};
    return check_combination(error) && selection_parse(&plan->selection, &selection, error) &&
           profile_options_from_text(&plan->options, "--", settings.frequency, settings.mode, error) &&
           parse_count("--top", settings.top, 0, UINT32_MAX, &plan->rows, error) &&
           ((parse_duration(duration, &plan->duration) && plan->duration >= LIMIT_PROFILE_MIN_DURATION &&
             plan->duration <= LIMIT_PROFILE_MAX_DURATION) ||
            fail(error, ERROR_INVALID, "--duration: \"%.64s\" is not a duration from 10ms to 1h", duration)) &&
           open_output(plan, error);
}

/* The caller frees it. */
static char *path_of(const char *collection, const char *key)
{
    struct buffer path = {0};
    buffer_printf(&path, "/v1/%s/", collection);
    client_add_escaped(&path, key);
    return buffer_text(&path);
}

static bool ask(const char *method, const char *path, const char *rest, struct error *error)
{
    AUTO_FREE char *whole = format_string("%s%s", path, rest);
    AUTO_BUFFER reply = {0};
    return client_request(&client, method, whole, NULL, &reply, error);
}

static bool write_recorded(const struct profile *profile, const struct profile_format *format, bool by_thread,
                           struct buffer *bytes, struct error *error)
{
    struct profile_summary summary;
    profile_summarize(profile, &summary);
    return format->write(bytes, &(struct profile_export){profile, &summary, by_thread}) ||
           fail(error, ERROR_CONFLICT, "the profile is too large; choose a part with --from and --to");
}

static bool fetch(const struct plan *plan, const struct profile_format *format, bool by_thread, struct buffer *reply,
                  struct error *error)
{
    if (plan->recorded)
        return write_recorded(plan->recorded, format, by_thread, reply, error);
    AUTO_BUFFER path = {0};
    buffer_printf(&path, "%s/profile", plan->session_path);
    client_add_query(&path, "format", format->name);
    client_add_query(&path, "threads", by_thread ? "true" : "false");
    client_add_query(&path, "process", settings.session ? settings.process : NULL);
    client_add_query(&path, "from", settings.from);
    client_add_query(&path, "to", settings.to);
    client_add_query(&path, "filter", settings.filter);
    return client_request(&client, "GET", buffer_text(&path), NULL, reply, error);
}

static bool is_empty(const cJSON *profile)
{
    return strcmp(member_text(profile, "samples"), "0") == 0;
}

/* Without threads. NULL on error, as when sampling ended before it had begun. */
static cJSON *fetch_summary(const struct plan *plan, struct error *error)
{
    AUTO_BUFFER reply = {0};
    if (!fetch(plan, profile_format_parse("format", "json", error), false, &reply, error))
        return NULL;
    cJSON *profile = cJSON_Parse(buffer_text(&reply));
    const char *cause = cJSON_GetStringValue(cJSON_GetArrayItem(json_member(profile, "warnings"), 0));
    if (profile && !(cause && cJSON_IsTrue(json_member(profile, "partial")) && is_empty(profile)))
        return profile;
    error_set(error, ERROR_CONFLICT, "there are no samples: %.480s", cause ? cause : "the reply is not JSON");
    cJSON_Delete(profile);
    return NULL;
}

/* ---- Sampling ---- */

static uint64_t room_for_samples(void)
{
    struct error ignored;
    AUTO_JSON *server = client_get_json(&client, "/v1/server", &ignored);
    return strcmp(member_text(server, "role"), "read_only") == 0 ? LIMIT_READ_ONLY_SESSION_BYTES : GIB;
}

/* Returns the session's path, or NULL. */
static char *start_session(const struct plan *plan, const char *process, struct error *error)
{
    AUTO_BUFFER body = {0};
    AUTO_BUFFER reply = {0};
    json_begin_object(&body, NULL);
    json_string(&body, "process", process);
    json_raw(&body, "providers", "[{\"name\":\"Ringside-Profile\"}]");
    profile_options_write(&body, &plan->options);
    json_duration(&body, "duration", plan->duration);
    json_unsigned(&body, "max_bytes", room_for_samples());
    json_string(&body, "when_full", "stop");
    json_string(&body, "idle_timeout", "30s"); /* in case this command is killed */
    json_end_object(&body);
    if (!client_request(&client, "POST", "/v1/sessions", buffer_text(&body), &reply, error))
        return NULL;
    AUTO_JSON *session = cJSON_Parse(buffer_text(&reply));
    return path_of("sessions", member_text(session, "id"));
}

static bool wait_for_end(const struct plan *plan, const char *process_path, struct error *error)
{
    int64_t began = time_now(CLOCK_MONOTONIC);
    progress_start("Profiling", (uint64_t)plan->duration, PROGRESS_TIME);
    for (;;) {
        AUTO_JSON *session = client_get_json(&client, plan->session_path, error);
        AUTO_JSON *process = session ? client_get_json(&client, process_path, error) : NULL;
        if (!process)
            return false;
        if (strcmp(member_text(session, "reason"), "full") == 0)
            log_line("the session is full, so sampling ended early");
        if (interrupted || strcmp(member_text(session, "state"), "stopped") == 0 ||
            strcmp(member_text(process, "state"), "exited") == 0)
            return ask("POST", plan->session_path, "/stop", error);
        int64_t elapsed = time_now(CLOCK_MONOTONIC) - began;
        progress_note("%s samples", member_text(session, "events"));
        progress_update((uint64_t)MIN(elapsed, plan->duration));
        struct timespec pause = timespec_of(MAX(MIN(POLL_PERIOD, plan->duration - elapsed), 5 * MILLISECOND));
        nanosleep(&pause, NULL);
    }
}

static bool sample(struct plan *plan, struct error *error)
{
    AUTO_FREE char *path = path_of("processes", settings.process);
    AUTO_JSON *process = client_get_json(&client, path, error);
    if (!process)
        return false;
    if (strcmp(member_text(process, "state"), "exited") == 0)
        return fail(error, ERROR_CONFLICT, "%.64s has exited", settings.process);
    AUTO_FREE char *process_path = path_of("processes", member_text(process, "id"));
    struct sigaction once = {.sa_handler = on_interrupt, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &once, &earlier_action);
    plan->session_path = start_session(plan, member_text(process, "id"), error);
    AUTO_JSON *so_far = plan->session_path ? fetch_summary(plan, error) : NULL;
    bool ended = so_far && wait_for_end(plan, process_path, error);
    progress_clear();
    return ended;
}

static bool find_samples(struct plan *plan, struct error *error)
{
    if (settings.recording)
        plan->recorded = profile_of_recording(settings.recording, &plan->selection, settings.process, error);
    else if (settings.session)
        plan->session_path = path_of("sessions", settings.session);
    return is_live() ? sample(plan, error) : plan->recorded || plan->session_path;
}

/* ---- Results ---- */

static bool write_file(struct plan *plan, struct error *error)
{
    AUTO_BUFFER bytes = {0};
    return fetch(plan, plan->format, plan->format->by_thread, &bytes, error) &&
           output_write(&plan->output, buffer_text(&bytes), bytes.length, error);
}

static bool report(struct plan *plan, struct error *error)
{
    client.timeout = -1; /* a recording may be long */
    AUTO_JSON *profile = fetch_summary(plan, error);
    if (!profile)
        return false;
    const cJSON *warning;
    cJSON_ArrayForEach (warning, json_member(profile, "warnings"))
        log_line("%s", cJSON_IsString(warning) ? warning->valuestring : "");
    if (is_empty(profile) && is_live() && !settings.filter && plan->options.mode == SAMPLER_CPU)
        log_line("the process was idle; --mode wall shows where it waits");
    if (!plan->has_output || plan->output.fd != fileno(stdout))
        profile_print_table(profile, plan->rows);
    return !plan->has_output || write_file(plan, error);
}

int command_profile(int argc, char **argv)
{
    int operand = options_parse(argc, argv, &profile_command_line);
    options_take_process(operand < argc ? argv[operand] : NULL, &settings.process);
    struct plan plan = {0};
    struct error error, ignored;
    bool done = make_plan(&plan, &error) && find_samples(&plan, &error) && report(&plan, &error);
    if (plan.session_path && is_live())
        ask("DELETE", plan.session_path, "", &ignored);
    free(plan.session_path);
    profile_destroy(plan.recorded);
    selection_clear(&plan.selection);
    if (plan.has_output)
        done = output_close(&plan.output, done, &error);
    return done ? EXIT_SUCCESS : client_failure(&error);
}

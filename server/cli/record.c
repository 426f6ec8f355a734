/* `ringside record`: a session in the server's files, which is downloaded when it ends. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "proto/units.h"
#include "server/base/limits.h"
#include "server/cli/client.h"
#include "server/cli/commands.h"
#include "server/cli/event_choice.h"
#include "server/cli/hangup.h"
#include "server/cli/output.h"
#include "server/cli/progress.h"
#include "server/exports/formats.h"
#include "server/json/writer.h"

#define POLL (100 * MILLISECOND)

static struct client client = {.timeout = -1};
static struct event_choice choice;

static struct {
    const char *duration;
    const char *wait;
    const char *max_bytes;
    const char *name;
    const char *output;
    bool profile;
    bool stacks;
    bool keep;
    bool as_json;
} settings;

const struct command_line record_command_line = {
    .operands = "[PROCESS]",
    .max_operands = 1,
    .description = "Records the process with that id, pid or name, or all, until Ctrl-C or the end of --duration.\n"
                   "A name also takes processes that start later. `ringside print` reads the file.",
    .options =
        (const struct option_spec[]){
            {"output", "FILE", "Default: the session's id, and .ringside", .text = &settings.output, .letter = 'o'},
            EVENT_CHOICE_OPTIONS(choice),
            {"profile", NULL, "Also sample stacks, for `ringside profile --recording`", .flag = &settings.profile},
            {"duration", "DURATION", "Stop after this long, such as 30s", .text = &settings.duration},
            {"max-bytes", "SIZE", "Stop at this size, such as 100M", .text = &settings.max_bytes},
            {"wait", "DURATION", "Let writers wait this long for room, rather than lose events",
             .text = &settings.wait},
            {"stacks", NULL, "Keep the stack of each event", .flag = &settings.stacks},
            {"name", "NAME", "A label for the session", .text = &settings.name},
            {"keep", NULL, "Leave the recording on the server too", .flag = &settings.keep},
            {"json", NULL, "Print the session as JSON at the end", .flag = &settings.as_json},
            CLIENT_OPTIONS(client),
            {0},
        },
};

static volatile sig_atomic_t interrupted;

static void on_signal(int number)
{
    interrupted = true;
    sigaction(number, &(struct sigaction){.sa_handler = output_remove_and_end}, NULL);
}

/* A second one ends the command. Under nohup the recording outlives its terminal. */
static void stop_on_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (numbers[i] != SIGHUP || !hangup_is_ignored())
            sigaction(numbers[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
}

static void write_request(struct buffer *json, const char *process)
{
    json_begin_object(json, NULL);
    json_string(json, "name", settings.name);
    json_string(json, "process", process);
    json_begin_array(json, "providers");
    for (size_t i = 0; i < MAX(choice.providers.count, 1); i++) {
        json_begin_object(json, NULL);
        json_string(json, "name", choice.providers.count ? choice.providers.items[i] : "*");
        json_string(json, "level", choice.level);
        json_string(json, "keywords", choice.keywords);
        json_string(json, "filter", choice.filter);
        json_end_object(json);
    }
    json_end_array(json);
    json_string(json, "store", "file");
    json_string(json, "when_full", "stop");
    if (settings.max_bytes)
        json_string(json, "max_bytes", settings.max_bytes);
    else
        json_unsigned(json, "max_bytes", LIMIT_RECORDING_MAX_BYTES);
    json_string(json, "duration", settings.duration);
    json_string(json, "wait", settings.wait);
    json_boolean(json, "profile", settings.profile);
    json_boolean(json, "stacks", settings.stacks);
    json_end_object(json);
}

/* The session as the server last described it. */
struct recorded {
    char *id;
    struct buffer text;
    cJSON *json;
    int warnings_shown;
};

static bool ask(struct recorded *session, const char *method, const char *rest, const char *body, struct error *error)
{
    AUTO_BUFFER path = {0};
    if (session->id)
        client_add_session_path(&path, session->id, rest);
    else
        buffer_append_text(&path, "/v1/sessions");
    session->text.length = 0;
    if (!client_request(&client, method, buffer_text(&path), body, &session->text, error))
        return false;
    cJSON_Delete(session->json);
    session->json = cJSON_Parse(buffer_text(&session->text));
    if (!id_is_sound(member_text(session->json, "id")))
        return fail(error, ERROR_CONFLICT, "%.200s did not answer with a session", client_url(&client));
    if (!session->id)
        session->id = copy_string(member_text(session->json, "id"));
    const cJSON *warnings = json_member(session->json, "warnings"), *warning;
    for (; cJSON_IsString(warning = cJSON_GetArrayItem(warnings, session->warnings_shown)); session->warnings_shown++) {
        progress_clear();
        log_line("%s", warning->valuestring);
    }
    return true;
}

static bool follow(struct recorded *session, struct error *error)
{
    int64_t began = time_now(CLOCK_MONOTONIC), duration = 0;
    if (settings.duration)
        parse_duration(settings.duration, &duration);
    log_line("recording as session %s; Ctrl-C stops it", session->id);
    progress_start("Recording", (uint64_t)duration, PROGRESS_TIME);
    while (!interrupted && strcmp(member_text(session->json, "state"), "running") == 0) {
        progress_note("%s events, %s lost", member_text(session->json, "events"), member_text(session->json, "lost"));
        progress_update((uint64_t)(time_now(CLOCK_MONOTONIC) - began));
        struct timespec pause = timespec_of(POLL);
        nanosleep(&pause, NULL);
        if (!ask(session, "GET", "", NULL, error))
            return false;
    }
    progress_clear();
    return ask(session, "POST", "/stop", "", error);
}

static bool download(const struct recorded *session, struct output *output, struct error *error)
{
    const struct export_format *format = settings.output ? export_format_of_path(settings.output) : NULL;
    AUTO_BUFFER path = {0};
    client_add_session_path(&path, session->id, "/trace");
    client_add_query(&path, "format", format ? format->name : NULL);
    return client_download(&client, buffer_text(&path), output, error);
}

static void discard(const struct recorded *session)
{
    AUTO_BUFFER path = {0};
    AUTO_BUFFER reply = {0};
    struct error error;
    client_add_session_path(&path, session->id, "");
    if (!client_request(&client, "DELETE", buffer_text(&path), NULL, &reply, &error))
        log_line("session %s is still on the server: %s", session->id, error.detail);
}

/* Returns the exit status. */
static int report(struct recorded *session, const char *file)
{
    const cJSON *json = session->json;
    log_line("wrote %s: %s events, %s lost", file, member_text(json, "events"), member_text(json, "lost"));
    if (strcmp(member_text(json, "dropped"), "0") != 0)
        log_line("%s of its records did not reach the disk", member_text(json, "dropped"));
    if (settings.as_json)
        fputs(buffer_text(&session->text), stdout);
    if (member_text(json, "error")[0])
        log_line("it stopped early: %s", member_text(json, "error"));
    else if (strcmp(member_text(json, "reason"), "full") == 0)
        log_line("it stopped at --max-bytes");
    return member_text(json, "error")[0] ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* The output is opened first, so that nobody records for an hour into a folder that is not there. */
static int record(struct recorded *session)
{
    struct error error;
    AUTO_FREE char *file = settings.output ? copy_string(settings.output) : format_string("%s.ringside", session->id);
    struct output output;
    if (!output_open(&output, file, true, &error)) {
        discard(session);
        return client_failure(&error);
    }
    if (!output_close(&output, follow(session, &error) && download(session, &output, &error), &error)) {
        log_line("%s", error.detail);
        log_line("what was recorded is on the server, as session %s", session->id);
        return EXIT_FAILURE;
    }
    if (!settings.keep)
        discard(session);
    return report(session, output.name);
}

int command_record(int argc, char **argv)
{
    int operand = options_parse(argc, argv, &record_command_line);
    options_take_process(operand < argc ? argv[operand] : NULL, &choice.process);
    if (settings.as_json && settings.output && strcmp(settings.output, "-") == 0)
        return usage_error("--json and the recording cannot both go to standard output");
    AUTO_BUFFER body = {0};
    write_request(&body, choice.process);
    stop_on_signals();
    struct error error;
    struct recorded session = {0};
    int status = ask(&session, "POST", "", buffer_text(&body), &error) ? record(&session) : client_failure(&error);
    cJSON_Delete(session.json);
    buffer_free(&session.text);
    free(session.id);
    return status;
}

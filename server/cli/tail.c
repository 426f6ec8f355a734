/* `ringside tail`. The server writes the text, as it does for a download. */
#include <stdio.h>

#include "server/base/parse.h"
#include "server/cli/client.h"
#include "server/cli/commands.h"
#include "server/cli/event_choice.h"
#include "server/cli/output.h"
#include "server/exports/text.h"

#define DEFAULT_LAST "10"

static struct client client;
static struct event_choice choice;

static struct {
    const char *sample;
    const char *rate_limit;
    const char *duration;
    const char *count;
    const char *session;
    const char *last;
    const char *color;
    bool as_json;
} settings;

const struct command_line tail_command_line = {
    .operands = "[PROCESS]",
    .max_operands = 1,
    .description = "Prints events as they happen: of the process with that id, pid or name, or of all. Times are UTC.",
    .options =
        (const struct option_spec[]){
            EVENT_CHOICE_OPTIONS(choice),
            {"sample", "FRACTION", "Only this share of the events, such as 0.01", .text = &settings.sample},
            {"rate-limit", "N", "At most this many events a second", .text = &settings.rate_limit},
            {"duration", "DURATION", "Stop after this long, such as 30s", .text = &settings.duration},
            {"count", "N", "Stop after this many events", .text = &settings.count},
            {"session", "SESSION", "Follow a session that exists, instead of starting one", .text = &settings.session},
            {"last", "N", "Begin with this many of its events; default " DEFAULT_LAST, .text = &settings.last},
            COLOR_OPTION(settings.color),
            {"json", NULL, "Print the server's NDJSON", .flag = &settings.as_json},
            CLIENT_OPTIONS(client),
            {0},
        },
};

/* What follows `start`, or NULL. */
static const char *after(const char *line, const char *start)
{
    return strncmp(line, start, strlen(start)) == 0 ? line + strlen(start) : NULL;
}

static void take_json(void *ended, char *line, size_t length)
{
    if (after(line, "{\"type\":\"warning\"")) {
        AUTO_JSON *warning = cJSON_Parse(line);
        log_line("warning: %s", member_text(warning, "detail"));
    }
    *(bool *)ended = after(line, "{\"type\":\"end\"") != NULL;
    line[length] = '\n';
    fwrite(line, 1, length + 1, stdout);
}

static void take_text(void *ended, char *line, size_t length)
{
    const char *warning = after(line, TEXT_WARNING), *reason = after(line, TEXT_END);
    *(bool *)ended = reason != NULL;
    if (!warning && !reason) {
        line[length] = '\n';
        fwrite(line, 1, length + 1, stdout);
        return;
    }
    fflush(stdout);
    if (warning)
        log_line("warning: %s", warning);
    else if (strcmp(reason, "duration") != 0 && strcmp(reason, "limit") != 0)
        log_line("the stream ended: %s", reason);
}

static bool flush(void *ended)
{
    return fflush(stdout) == 0 && !*(bool *)ended;
}

static void add_new_session(struct buffer *path)
{
    buffer_append_text(path, "/v1/events?rundown=none");
    client_add_query(path, "process", choice.process);
    for (size_t i = 0; i < choice.providers.count; i++)
        client_add_query(path, "provider", choice.providers.items[i]);
    client_add_query(path, "level", choice.level);
    client_add_query(path, "keywords", choice.keywords);
    client_add_query(path, "sample", settings.sample);
    client_add_query(path, "rate_limit", settings.rate_limit);
    client_add_query(path, "duration", settings.duration);
}

int command_tail(int argc, char **argv)
{
    int operand = options_parse(argc, argv, &tail_command_line);
    options_take_process(operand < argc ? argv[operand] : NULL, &choice.process);
    if (settings.session && (choice.process || choice.providers.count || choice.level || choice.keywords ||
                             settings.sample || settings.rate_limit || settings.duration))
        return usage_error("a session has its own process, providers and duration; narrow it with --filter");
    if (settings.last && !settings.session)
        return usage_error("--last needs --session");
    struct error error;
    bool color, ended = false;
    if ((settings.count && !parse_count("--count", settings.count, 1, INT64_MAX, &(uint64_t){0}, &error)) ||
        !output_choose_color(settings.color, NULL, &color, &error))
        return client_failure(&error);

    AUTO_BUFFER path = {0};
    if (settings.session) {
        client_add_session_path(&path, settings.session, "/events");
        client_add_query(&path, "last", settings.last ? settings.last : DEFAULT_LAST);
    } else {
        add_new_session(&path);
    }
    client_add_query(&path, "filter", choice.filter);
    client_add_query(&path, "limit", settings.count);
    client_add_query(&path, "format", settings.as_json ? NULL : "text");
    client_add_query(&path, "color", color && !settings.as_json ? "true" : NULL);
    struct line_handler handler = {settings.as_json ? take_json : take_text, flush, &ended};
    if (!client_stream(&client, buffer_text(&path), &handler, &error))
        return client_failure(&error);
    if (!ended && !ferror(stdout))
        log_line("the stream was cut off");
    return ended ? EXIT_SUCCESS : EXIT_FAILURE;
}

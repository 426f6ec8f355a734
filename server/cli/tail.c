/* `ringside tail`. */
#include <stdio.h>

#include "server/base/parse.h"
#include "server/cli/client.h"
#include "server/cli/commands.h"

static struct client client;

static struct {
    const char *process;
    text_list providers;
    const char *level;
    const char *keywords;
    const char *duration;
    const char *count;
    bool as_json;
} settings;

static const struct command_line command_line = {
    .operands = "[PROCESS]",
    .max_operands = 1,
    .description = "Prints events as they happen: of the process with that id, pid or name, or of all. Times are UTC.",
    .options =
        (const struct option_spec[]){
            {"process", "PROCESS", "The same as the operand", .text = &settings.process},
            {"provider", "NAME", "Only this provider; * and ? are wildcards; may be repeated",
             .list = &settings.providers},
            {"level", "LEVEL", "Up to critical, error, warning, info or verbose", .text = &settings.level},
            {"keywords", "MASK", "Only events that share one of these bits, or have none", .text = &settings.keywords},
            {"duration", "TIME", "Stop after this long, such as 30s", .text = &settings.duration},
            {"count", "N", "Stop after this many events", .text = &settings.count},
            {"json", NULL, "Print the server's NDJSON", .flag = &settings.as_json},
            CLIENT_OPTIONS(client),
            {0},
        },
};

struct tail {
    uint64_t events_left;
    bool ended;
};

/* The fields are printed as the server wrote them, since cJSON would round large numbers and cut strings at a NUL. */
static void print_event(const cJSON *event, char *line, size_t length)
{
    const char *time = member_text(event, "time");
    printf("%.15s  %s/%s  ", strlen(time) > 11 ? time + 11 : time, member_text(event, "pid"),
           member_text(event, "tid"));
    print_safely(member_text(event, "level"), 9);
    print_safely(member_text(event, "provider"), 0);
    putchar(':');
    print_safely(member_text(event, "event"), 0);
    /* A quote inside a name is escaped, so this can only be the key. */
    const char *fields = strstr(line, ",\"fields\":");
    line[length - 1] = '\0';
    fputs("  ", stdout);
    print_safely(fields ? fields + strlen(",\"fields\":") : "", 0);
    putchar('\n');
}

static void print_record(char *line, size_t length)
{
    AUTO_JSON *record = cJSON_Parse(line);
    const char *type = member_text(record, "type");
    if (strcmp(type, "event") == 0)
        print_event(record, line, length);
    else if (strcmp(type, "lost") == 0)
        printf("-- %s events were lost in the process: its buffer was full, or they were too large\n",
               member_text(record, "count"));
    else if (strcmp(type, "gap") == 0)
        printf("-- %s records were skipped: this command fell behind\n", member_text(record, "count"));
    else if (strcmp(type, "end") == 0 && strcmp(member_text(record, "reason"), "duration") != 0)
        log_line("the stream ended: %s", member_text(record, "reason"));
}

static bool has_type(const char *line, const char *type)
{
    static const char head[] = "{\"type\":\"";
    return strncmp(line, head, sizeof head - 1) == 0 && strncmp(line + sizeof head - 1, type, strlen(type)) == 0;
}

static void take_line(void *context, char *line, size_t length)
{
    struct tail *tail = context;
    if (tail->events_left == 0)
        return;
    tail->events_left -= has_type(line, "event\"");
    tail->ended = tail->events_left == 0 || has_type(line, "end\"");
    if (settings.as_json)
        puts(line);
    else
        print_record(line, length);
}

static bool flush(void *context)
{
    return fflush(stdout) == 0 && !((struct tail *)context)->ended;
}

int command_tail(int argc, char **argv)
{
    int operand = options_parse(argc, argv, &command_line);
    if (operand < argc && settings.process)
        return usage_error("give the process once");
    struct tail tail = {.events_left = UINT64_MAX};
    struct error error;
    if (settings.count && !parse_count("--count", settings.count, 1, UINT64_MAX, &tail.events_left, &error))
        return client_failure(&error);

    AUTO_BUFFER path = {0};
    buffer_append_text(&path, "/v1/events?rundown=none");
    client_add_query(&path, "process", operand < argc ? argv[operand] : settings.process);
    for (size_t i = 0; i < settings.providers.count; i++)
        client_add_query(&path, "provider", settings.providers.items[i]);
    client_add_query(&path, "level", settings.level);
    client_add_query(&path, "keywords", settings.keywords);
    client_add_query(&path, "duration", settings.duration);
    if (!client_stream(&client, buffer_text(&path), &(struct line_handler){take_line, flush, &tail}, &error))
        return client_failure(&error);
    if (!tail.ended)
        log_line(ferror(stdout) ? "cannot write the output" : "the stream was cut off");
    return tail.ended ? EXIT_SUCCESS : EXIT_FAILURE;
}

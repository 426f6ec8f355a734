/* `ringside ps`. */
#include <stdio.h>

#include "server/cli/client.h"
#include "server/cli/commands.h"

static struct client client;
static bool as_json;

static const struct command_line command_line = {
    .description = "Lists the processes that a server knows, live and lately exited.",
    .options =
        (const struct option_spec[]){
            {"json", NULL, "Print the server's JSON", .flag = &as_json},
            CLIENT_OPTIONS(client),
            {0},
        },
};

static const struct {
    const char *title;
    const char *key;
} columns[] = {
    {"ID", "id"},         {"PID", "pid"},   {"STATE", "state"},        {"RUNTIME", "runtime"},
    {"EVENTS", "events"}, {"LOST", "lost"}, {"RANGES", "code_ranges"}, {"NAME", "name"},
};

static void print_row(const cJSON *process, const int *widths)
{
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        print_safely(process ? member_text(process, columns[i].key) : columns[i].title,
                     i + 1 < COUNT_OF(columns) ? widths[i] + 2 : 0);
    putchar('\n');
}

static void print_remark(const char *kind, const cJSON *text)
{
    if (!cJSON_IsString(text))
        return;
    printf("    %s: ", kind);
    print_safely(text->valuestring, 0);
    putchar('\n');
}

static void print_table(const cJSON *processes)
{
    int widths[COUNT_OF(columns)];
    const cJSON *process, *warning;
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        widths[i] = (int)strlen(columns[i].title);
        cJSON_ArrayForEach (process, processes) {
            int width = (int)strlen(member_text(process, columns[i].key));
            widths[i] = MAX(widths[i], width);
        }
    }
    print_row(NULL, widths);
    cJSON_ArrayForEach (process, processes) {
        print_row(process, widths);
        print_remark("cut off", json_member(process, "error"));
        cJSON_ArrayForEach (warning, json_member(process, "warnings"))
            print_remark("warning", warning);
    }
}

int command_ps(int argc, char **argv)
{
    options_parse(argc, argv, &command_line);
    struct error error;
    if (as_json) {
        AUTO_BUFFER reply = {0};
        if (!client_request(&client, "GET", "/v1/processes", NULL, &reply, &error))
            return client_failure(&error);
        fputs(buffer_text(&reply), stdout);
        return EXIT_SUCCESS;
    }
    AUTO_JSON *reply = client_get_json(&client, "/v1/processes", &error);
    if (!reply)
        return client_failure(&error);
    print_table(json_member(reply, "processes"));
    if (cJSON_GetArraySize(json_member(reply, "processes")) == 0)
        log_line("no process has connected; try `ringside run PROGRAM`, or `ringside demo`");
    return EXIT_SUCCESS;
}

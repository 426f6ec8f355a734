/* `ringside sessions` and `ringside snapshot`. */
#include <stdio.h>

#include "server/cli/commands.h"
#include "server/cli/table.h"

static struct client client;
static bool as_json;

static const struct option_spec options[] = {
    {"json", NULL, "Print the server's JSON", .flag = &as_json},
    CLIENT_OPTIONS(client),
    {0},
};

const struct command_line sessions_command_line = {
    .description = "Lists a server's sessions and recordings, running and stopped.",
    .options = options,
};

const struct command_line snapshot_command_line = {
    .operands = "SESSION",
    .max_operands = 1,
    .description =
        "Has the server save what the session with that id or name holds now as a recording, and prints the\n"
        "recording's id. The session goes on.",
    .options = options,
};

static const struct column columns[] = {
    {"ID", "id"},           {"STATE", "state"}, {"STORE", "store"},
    {"EVENTS", "events"},   {"LOST", "lost"},   {"BYTES", "bytes"},
    {"PROCESS", "process"}, {"NAME", "name"},   {0},
};

static void print_remarks(const cJSON *session)
{
    if (strcmp(member_text(session, "reason"), "stopped") != 0)
        table_print_remark("ended", json_member(session, "reason"));
}

int command_sessions(int argc, char **argv)
{
    static const struct table table = {
        "/v1/sessions", "sessions", columns, "there is no session; try `ringside record`", print_remarks,
    };
    options_parse(argc, argv, &sessions_command_line);
    return table_print(&client, &table, as_json);
}

int command_snapshot(int argc, char **argv)
{
    int operand = options_parse(argc, argv, &snapshot_command_line);
    if (operand == argc)
        return usage_error("snapshot needs a session; `ringside sessions` lists them");
    AUTO_BUFFER path = {0}, reply = {0};
    client_add_session_path(&path, argv[operand], "/snapshot");
    struct error error;
    client.timeout = -1;
    if (!client_request(&client, "POST", buffer_text(&path), "", &reply, &error))
        return client_failure(&error);
    if (as_json) {
        fputs(buffer_text(&reply), stdout);
        return EXIT_SUCCESS;
    }
    AUTO_JSON *session = cJSON_Parse(buffer_text(&reply));
    print_safely(member_text(session, "id"), 0);
    putchar('\n');
    return EXIT_SUCCESS;
}

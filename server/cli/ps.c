/* `ringside ps`. */
#include "server/cli/commands.h"
#include "server/cli/table.h"

static struct client client;
static bool as_json;

const struct command_line ps_command_line = {
    .description = "Lists the processes that a server knows, live and lately exited.",
    .options =
        (const struct option_spec[]){
            {"json", NULL, "Print the server's JSON", .flag = &as_json},
            CLIENT_OPTIONS(client),
            {0},
        },
};

static const struct column columns[] = {
    {"ID", "id"},
    {"PID", "pid"},
    {"STATE", "state"},
    {"RUNTIME", "runtime"},
    {"EVENTS", "events"},
    {"LOST", "lost"},
    {"RANGES", "code_ranges"},
    {"NAME", "name"},
    {0},
};

static void print_remarks(const cJSON *process)
{
    table_print_remark("cut off", json_member(process, "error"));
}

int command_ps(int argc, char **argv)
{
    static const struct table table = {
        "/v1/processes", "processes",
        columns,         "no process has connected; try `ringside run PROGRAM`, or `ringside demo`",
        print_remarks,
    };
    options_parse(argc, argv, &ps_command_line);
    return table_print(&client, &table, as_json);
}

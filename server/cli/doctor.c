/* `ringside doctor`: asks the server, has server/doctor/ look at the rest, and prints what was found. */
#include <stdio.h>

#include "proto/socket_path.h"
#include "server/base/parse.h"
#include "server/cli/client.h"
#include "server/cli/commands.h"
#include "server/doctor/examination.h"
#include "server/json/writer.h"

#define SERVER_WAIT (10 * SECOND)

static struct client client = {.timeout = SERVER_WAIT};
static bool as_json;

const struct command_line doctor_command_line = {
    .operands = "[PID]",
    .max_operands = 1,
    .description =
        "Explains why a process does not show up or cannot be profiled, and what to do about it. With no PID\n"
        "it looks at the server and this shell. It changes nothing, and exits with 1 if it finds a problem.",
    .options =
        (const struct option_spec[]){
            {"json", NULL, "Print the findings as JSON", .flag = &as_json},
            CLIENT_OPTIONS(client),
            {0},
        },
};

static const char *const severity_names[] = {"ok", "note", "problem"};

/* Returns what the server says of itself, or NULL. */
static cJSON *check_server(struct examination *examination)
{
    struct error error = {.detail = "what answers there is not a Ringside server"};
    cJSON *server = client_get_json(&client, "/v1/server", &error);
    examination->socket = cJSON_GetStringValue(json_member(server, "socket"));
    if (!examination->socket) {
        add_finding(examination, "server", SEVERITY_PROBLEM, "%s", error.detail);
        add_remedy(examination, "start `ringside serve`, or give the --url and the RINGSIDE_TOKEN of one that runs");
        return server;
    }
    add_finding(examination, "server", SEVERITY_OK, "ringside %s answers at %s, and takes agents at %s",
                member_text(server, "version"), client_url(&client), examination->socket);
    AUTO_JSON *readiness = client_get_json(&client, "/readyz", &error);
    if (!readiness)
        add_finding(examination, "ready", SEVERITY_PROBLEM, "%s", error.detail);
    locate_server(examination);
    return server;
}

static void check_own_socket(struct examination *examination)
{
    char default_path[SOCKET_PATH_BYTES];
    socket_path_default(default_path);
    const char *given = getenv("RINGSIDE_SOCKET"), *path = given && given[0] ? given : default_path;
    struct stat file;
    if (!examination->sees_socket) {
        add_finding(examination, "socket_path", SEVERITY_NOTE,
                    "programs started from here look at %s, and the server's socket does not show from here", path);
    } else if (stat(path, &file) == 0 && files_are_same(&file, &examination->socket_file)) {
        add_finding(examination, "socket_path", SEVERITY_OK, "programs started from here look at the server's socket");
    } else {
        add_finding(examination, "socket_path", SEVERITY_PROBLEM,
                    "programs started from here look at %s, which is not the server's socket", path);
        add_remedy(examination, "set RINGSIDE_SOCKET to %s", examination->socket);
    }
}

static void open_host(struct examination *examination, pid_t pid)
{
    struct error error;
    if (subject_open(&examination->host, pid, &error)) {
        /* Its threads have the name of an agent's, and it maps agents' memory, so it would pass for a host. */
        if (strcmp(examination->host.target.name, "ringside") != 0)
            return;
        add_finding(examination, "process", SEVERITY_PROBLEM, "process %d is ringside itself", pid);
        add_remedy(examination, "give the pid of the program that should show up");
        subject_close(&examination->host);
        return;
    }
    bool is_forbidden = error.kind == ERROR_FORBIDDEN;
    add_finding(examination, is_forbidden ? "user" : "process", SEVERITY_PROBLEM, "process %d %s", pid,
                is_forbidden ? "is another user's, or privileged, so this command may not look into it"
                : error.kind == ERROR_NOT_FOUND ? "is not running, or not in this PID namespace"
                                                : "cannot be opened in /proc");
    add_remedy(examination, "%s",
               is_forbidden ? "run this command as that user, or as root"
                            : "give the pid that `ps` shows here, and not a thread's");
}

static void print_as_json(const struct examination *examination, bool is_well)
{
    AUTO_BUFFER json = {0};
    json_begin_object(&json, NULL);
    json_boolean(&json, "ok", is_well);
    json_begin_array(&json, "findings");
    for (size_t i = 0; i < examination->findings.count; i++) {
        const struct finding *finding = &examination->findings.items[i];
        json_begin_object(&json, NULL);
        json_string(&json, "check", finding->check);
        json_string(&json, "status", severity_names[finding->severity]);
        json_string(&json, "detail", finding->detail);
        json_string(&json, "remedy", finding->remedy);
        json_end_object(&json);
    }
    json_end_array(&json);
    print_json(&json);
}

static void print_as_text(const struct examination *examination)
{
    for (size_t i = 0; i < examination->findings.count; i++) {
        const struct finding *finding = &examination->findings.items[i];
        printf("%-8s %s: ", severity_names[finding->severity], finding->check);
        print_safely(finding->detail, 0);
        if (finding->remedy) {
            printf("\n%-8s fix: ", "");
            print_safely(finding->remedy, 0);
        }
        putchar('\n');
    }
}

int command_doctor(int argc, char **argv)
{
    int first = options_parse(argc, argv, &doctor_command_line);
    struct error error;
    uint64_t pid = 0;
    if (first < argc && !parse_count("PID", argv[first], 1, INT32_MAX, &pid, &error))
        return usage_error("%s", error.detail);

    struct examination examination = {0};
    /* The examination points into this reply. */
    __attribute__((unused)) AUTO_JSON *server = check_server(&examination);
    if (pid)
        open_host(&examination, (pid_t)pid);
    else if (examination.socket)
        check_own_socket(&examination);
    bool needs_list = examination.host.is_open && examination.socket;
    AUTO_JSON *list = needs_list ? client_get_json(&client, "/v1/processes", &error) : NULL;
    if (needs_list && !list)
        add_finding(&examination, "listed", SEVERITY_PROBLEM, "%s", error.detail);
    examination.processes = json_member(list, "processes");
    if (examination.host.is_open)
        check_presence(&examination);
    check_profiling(&examination);

    bool is_well = true;
    for (size_t i = 0; i < examination.findings.count; i++)
        is_well &= examination.findings.items[i].severity != SEVERITY_PROBLEM;
    as_json ? print_as_json(&examination, is_well) : print_as_text(&examination);
    examination_close(&examination);
    return is_well ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* `ringside demo`. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "server/base/paths.h"
#include "server/cli/client.h"
#include "server/cli/commands.h"
#include "server/cli/hangup.h"
#include "server/config/options.h"
#include "server/json/writer.h"

#define CONNECT_ATTEMPTS 250
#define CONNECT_PAUSE (20 * MILLISECOND)

static struct client client;
static bool as_json;

const struct command_line demo_command_line = {
    .description =
        "Runs sample workloads against a server, and prints what to try. If no server answers at the default\n"
        "address it starts one. Ctrl-C ends all that it started.",
    .options =
        (const struct option_spec[]){
            CLIENT_OPTIONS(client),
            {"json", NULL, "Print the URL, the token and the processes' ids as JSON", .flag = &as_json},
            {0},
        },
};

static const struct workload {
    const char *program;
    const char *name;
    const char *argument;
} workloads[] = {
    {"example-shop", "shop", NULL},
    {"example-jit", "example-jit", "--demo"},
};

static char *workload_ids[COUNT_OF(workloads)];

/* The server, if it is ours, comes first. */
static ARRAY_OF(pid_t) children;
static sigset_t original_signals;
static char *own_socket_folder, *own_url;

/* `output` and `errors` replace standard output and error, unless they are negative. */
static pid_t spawn(const char *const *argv, int output, int errors)
{
    pid_t parent = getpid(), child = fork();
    if (child != 0)
        return child;
    /* Nothing is left running, even if this process is killed. */
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != parent ||
        (output >= 0 && dup2(output, STDOUT_FILENO) < 0) || (errors >= 0 && dup2(errors, STDERR_FILENO) < 0))
        _exit(EXIT_FAILURE);
    sigprocmask(SIG_SETMASK, &original_signals, NULL);
    execv(argv[0], (char *const *)argv);
    log_line("cannot run %s: %s", argv[0], strerror(errno));
    _exit(EXIT_FAILURE);
}

static bool start_server(const char *address, const char *socket, bool quietly)
{
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    int pipe_fds[2];
    if (!self || pipe2(pipe_fds, O_CLOEXEC) < 0)
        return false;
    if (client.data_dir)
        setenv("RINGSIDE_DATA_DIR", client.data_dir, 1);
    if (client.token_file)
        setenv("RINGSIDE_TOKEN_FILE", client.token_file, 1);
    const char *argv[] = {self, "serve", "--listen", address, socket ? "--socket" : NULL, socket, NULL};
    int null = quietly ? open("/dev/null", O_WRONLY | O_CLOEXEC) : -1;
    pid_t server = spawn(argv, pipe_fds[1], null);
    if (null >= 0)
        close(null);
    close(pipe_fds[1]);
    char greeting[1024];
    ssize_t size = read(pipe_fds[0], greeting, sizeof greeting - 1);
    greeting[MAX(size, 0)] = '\0';
    close(pipe_fds[0]);

    const char *url = strstr(greeting, "listening on http");
    if (!url) {
        waitpid(server, NULL, 0);
        return false;
    }
    url += strlen("listening on ");
    client.url = own_url = format_string("%.*s", (int)strcspn(url, "\n"), url);
    ARRAY_APPEND(&children, server);
    return true;
}

/* The usual port and socket if they are free, so that the user's own programs and commands find it too. */
static bool start_own_server(void)
{
    if (start_server(DEFAULT_LISTEN, NULL, true) || start_server("127.0.0.1:0", NULL, true))
        return true;
    char folder[] = "/tmp/ringside-demo-XXXXXX";
    if (!mkdtemp(folder))
        return false;
    own_socket_folder = copy_string(folder);
    AUTO_FREE char *socket = format_string("%s/agent.sock", folder);
    return start_server("127.0.0.1:0", socket, false);
}

/* Returns the workload's id on the server, to be freed, or NULL. */
static char *start_workload(const struct workload *workload, struct error *error)
{
    AUTO_FREE char *program = paths_find_companion(workload->program);
    if (!program) {
        error_set(error, ERROR_SYSTEM, "%s is missing from lib/ringside; install Ringside again", workload->program);
        return NULL;
    }
    setenv("RINGSIDE_NAME", workload->name, 1);
    int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    pid_t pid = spawn((const char *[]){program, workload->argument, NULL}, null, -1);
    close(null);
    if (pid > 0)
        ARRAY_APPEND(&children, pid);
    AUTO_FREE char *path = format_string("/v1/processes/%d", (int)pid);
    for (int attempt = 0; attempt < CONNECT_ATTEMPTS && pid > 0; attempt++) {
        AUTO_JSON *process = client_get_json(&client, path, error);
        if (process)
            return copy_string(member_text(process, "id"));
        struct timespec pause = timespec_of(CONNECT_PAUSE);
        nanosleep(&pause, NULL);
    }
    error_set(error, ERROR_SYSTEM, "%s did not reach the server's socket; the demo needs a server on this machine",
              workload->name);
    return NULL;
}

/* In single quotes, for a shell. */
static char *quote(const char *text)
{
    struct buffer quoted = {0};
    buffer_append_text(&quoted, "'");
    for (; *text; text++)
        buffer_append(&quoted, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
    buffer_append_text(&quoted, "'");
    return buffer_text(&quoted);
}

static void add_curl_option(struct buffer *options, const char *name, const char *value)
{
    AUTO_FREE char *quoted = value ? quote(value) : NULL;
    if (quoted)
        buffer_printf(options, " %s %s", name, quoted);
}

static void print_curl(const char *options, const char *comment, const char *path, const char *rest)
{
    bool over_unix = strncmp(client_url(&client), "unix:", 5) == 0;
    AUTO_FREE char *url = format_string("%s%s", over_unix ? "http://localhost" : client_url(&client), path);
    AUTO_FREE char *quoted = quote(url), *socket = over_unix ? quote(client_url(&client) + 5) : NULL;
    printf("  # %s\n  curl %s%s%s %s%s\n", comment, options, socket ? " --unix-socket " : "", socket ? socket : "",
           quoted, rest);
}

static void print_invitation(void)
{
    struct error ignored;
    AUTO_FREE char *token = client_token(&client, &ignored);
    AUTO_FREE char *credentials = format_string(":%s", token ? token : "");
    AUTO_BUFFER words = {0};
    buffer_append_text(&words, "-s");
    add_curl_option(&words, "-u", credentials);
    add_curl_option(&words, "--cacert", client.authorities);
    add_curl_option(&words, "--cert", client.certificate);
    add_curl_option(&words, "--key", client.key);
    const char *options = buffer_text(&words);
    AUTO_FREE char *symbols = format_string("/v1/processes/%s/symbols?limit=5", workload_ids[COUNT_OF(workloads) - 1]);
    AUTO_BUFFER fragment = {0};
    client_add_query(&fragment, "token", token);

    printf("Ringside is watching two sample processes: a shop that writes events, and a JIT.\n\n");
    if (strncmp(client_url(&client), "unix:", 5) != 0)
        printf("Dashboard: %s/%s%s\n\n", client_url(&client), token ? "#" : "",
               token ? buffer_text(&fragment) + 1 : "");
    printf("Try, in another terminal:\n\n");
    print_curl(options, "The processes", "/v1/processes", "");
    print_curl(options, "Two seconds of the shop's events", "/v1/events?process=shop&duration=2s", " -N");
    print_curl(options, "The JIT's generated code", symbols, "");
    print_curl(options, "A session that keeps the shop's warnings", "/v1/sessions",
               " -d '{\"process\":\"shop\",\"providers\":[{\"name\":\"Acme-*\",\"level\":\"warning\"}]}'");
    printf("\nPress Ctrl-C to stop.\n");
    fflush(stdout);
}

static void print_in_json(void)
{
    struct error ignored;
    AUTO_FREE char *token = client_token(&client, &ignored);
    AUTO_BUFFER json = {0};
    json_begin_object(&json, NULL);
    json_string(&json, "url", client_url(&client));
    json_string(&json, "token", token);
    json_begin_object(&json, "processes");
    for (size_t i = 0; i < COUNT_OF(workloads); i++)
        json_string(&json, workloads[i].name, workload_ids[i]);
    json_end_object(&json);
    print_json(&json);
}

static bool start_all(struct error *error)
{
    AUTO_JSON *server = client_get_json(&client, "/v1/server", error);
    if (!server && !client.url) {
        if (!start_own_server())
            return fail(error, ERROR_SYSTEM, "cannot start a server");
        server = client_get_json(&client, "/v1/server", error);
    }
    if (!server)
        return false;
    setenv("RINGSIDE_SOCKET", member_text(server, "socket"), 1);
    for (size_t i = 0; i < COUNT_OF(workloads); i++)
        if (!(workload_ids[i] = start_workload(&workloads[i], error)))
            return false;
    as_json ? print_in_json() : print_invitation();
    return true;
}

/* True if the user asked; false if a child ended by itself. */
static bool wait_for_the_end(const sigset_t *signals)
{
    for (int number; sigwait(signals, &number) == 0 && number == SIGCHLD;) {
        siginfo_t ended = {0};
        sigset_t pending;
        if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid != 0)
            return sigpending(&pending) == 0 && (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM));
    }
    return true;
}

static void stop_all(void)
{
    while (children.count > 0) {
        pid_t child = children.items[--children.count];
        kill(child, SIGTERM);
        waitpid(child, NULL, 0);
    }
    if (own_socket_folder) {
        AUTO_FREE char *lock = format_string("%s/agent.sock.lock", own_socket_folder);
        unlink(lock);
        rmdir(own_socket_folder);
    }
}

int command_demo(int argc, char **argv)
{
    options_parse(argc, argv, &demo_command_line);
    sigset_t signals;
    sigemptyset(&signals);
    static const int awaited[] = {SIGINT, SIGTERM, SIGHUP, SIGCHLD};
    for (size_t i = 0; i < COUNT_OF(awaited); i++)
        sigaddset(&signals, awaited[i]);
    if (hangup_is_ignored())
        sigdelset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, &original_signals);

    struct error error;
    bool went_well = start_all(&error) && (wait_for_the_end(&signals) ||
                                           fail(&error, ERROR_SYSTEM, "the server or a workload ended unexpectedly"));
    stop_all();
    return went_well ? EXIT_SUCCESS : client_failure(&error);
}

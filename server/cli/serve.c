/* `ringside serve`: puts the server together, runs it, and takes it apart. */
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "config.h"
#include "server/agents/listener.h"
#include "server/attach/attachment.h"
#include "server/base/clock.h"
#include "server/base/limits.h"
#include "server/base/state_lock.h"
#include "server/cli/commands.h"
#include "server/cli/options.h"
#include "server/cli/token_file.h"
#include "server/http/access.h"
#include "server/http/listen.h"
#include "server/http/server.h"
#include "server/sessions/intake.h"

/* Two for each WebSocket and each process, and room for the rest. libwebsockets makes a table of this size. */
#define WANTED_DESCRIPTORS 65536
#define SHUTDOWN_POLL (5 * MILLISECOND)

static struct {
    const char *listen;
    const char *socket;
    const char *data_dir;
    text_list allowed_hosts;
    bool no_auth;
} settings = {.listen = DEFAULT_LISTEN};

static const struct command_line command_line = {
    .description = "Reads the processes that connect to its socket, and serves their events and code over HTTP and\n"
                   "WebSocket. The token is RINGSIDE_TOKEN, or else is generated and kept in the data folder.",
    .options =
        (const struct option_spec[]){
            {"listen", "ADDRESS", "HOST:PORT or unix:PATH; default " DEFAULT_LISTEN "; port 0 picks one",
             .text = &settings.listen},
            {"socket", "PATH", "Where agents connect", "RINGSIDE_SOCKET", .text = &settings.socket},
            {"data-dir", "DIR", "Default ~/.local/state/ringside", "RINGSIDE_DATA_DIR", .text = &settings.data_dir},
            {"allow-host", "NAME", "Another name that browsers use for this server; may be repeated",
             .list = &settings.allowed_hosts},
            {"no-auth", NULL, "Ask for no token; only on loopback or a Unix socket", .flag = &settings.no_auth},
            {0},
        },
};

static struct http_listener listener;
static char *token;
static bool token_is_generated;
static uv_timer_t *shutdown_timer;
static int64_t shutdown_deadline;

static void tune_process(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = MIN(limit.rlim_max, WANTED_DESCRIPTORS);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    signal(SIGPIPE, SIG_IGN);
    /* Blocks of logs and of text come and go all the time, and should not be mapped and faulted in anew for each use.
     */
    mallopt(M_MMAP_THRESHOLD, 1 * MIB);
    mallopt(M_TRIM_THRESHOLD, 8 * MIB);
}

static bool choose_token(struct error *error)
{
    if (settings.no_auth)
        return listener.on_loopback || listener.unix_path ||
               fail(error, ERROR_INVALID, "--no-auth is allowed only on loopback or a Unix socket, not on %s",
                    settings.listen);
    const char *given = getenv("RINGSIDE_TOKEN");
    token_is_generated = !given || !given[0];
    if (token_is_generated)
        token = token_load_or_create(settings.data_dir, error);
    else if (token_check("RINGSIDE_TOKEN", given, error))
        token = copy_string(given);
    return token != NULL;
}

static void wait_for_clients(uv_timer_t *timer)
{
    if (requests_open() == 0 || time_now(CLOCK_MONOTONIC) > shutdown_deadline)
        uv_stop(loop_get());
    else
        loop_start_timer(timer, wait_for_clients, SHUTDOWN_POLL);
}

/* Streams get what is left, and their `end`. A second signal does not wait for that. */
static void on_signal(uv_signal_t *handle, int number)
{
    (void)handle, (void)number;
    shutdown_deadline = shutdown_timer ? 0 : time_now(CLOCK_MONOTONIC) + LIMIT_SHUTDOWN_WAIT;
    if (shutdown_timer)
        return;
    http_server_refuse_new();
    WITH_STATE_LOCK;
    struct session *session;
    TAILQ_FOREACH (session, sessions_all(), link)
        session_stop_now(session, "shutdown");
    shutdown_timer = loop_create_timer(NULL);
    loop_start_timer(shutdown_timer, wait_for_clients, 0);
}

static uv_signal_t *watch_signal(int number)
{
    uv_signal_t *handle = allocate(sizeof *handle);
    uv_signal_init(loop_get(), handle);
    uv_signal_start(handle, on_signal, number);
    return handle;
}

static void announce(void)
{
    printf("ringside " PACKAGE_VERSION " is listening on %s\n", listener.url);
    printf("Agents connect to %s\n", agent_listener_path());
    /* Only a terminal gets the token: anything else may be a log. */
    if (token_is_generated && !listener.unix_path && isatty(STDOUT_FILENO))
        printf("Open %s/#token=%s\n", listener.url, token);
    fflush(stdout);
}

static void run(void)
{
    uv_signal_t *terminate = watch_signal(SIGTERM), *interrupt = watch_signal(SIGINT);
    if (token_is_generated && listener.port)
        token_publish(token, listener.port);
    announce();
    uv_run(loop_get(), UV_RUN_DEFAULT);

    if (token_is_generated && listener.port)
        token_withdraw(listener.port);
    loop_discard(shutdown_timer);
    http_server_stop();
    agent_listener_close();
    state_lock();
    attachments_close();
    while (!TAILQ_EMPTY(sessions_all()))
        session_delete(TAILQ_FIRST(sessions_all()));
    intake_close();
    state_unlock();
    /* Closing the handles would bring back the default action, and a late signal would then change the exit status. */
    uv_unref((uv_handle_t *)terminate);
    uv_unref((uv_handle_t *)interrupt);
    loop_close();
}

int command_serve(int argc, char **argv)
{
    options_parse(argc, argv, &command_line);
    tune_process();
    clock_calibrate();
    loop_open();

    struct error error;
    bool listening = http_listen(&listener, settings.listen, &error);
    bool started = listening && choose_token(&error) && http_server_start(listener.fd, &error) &&
                   agent_listener_open(settings.socket, &error);
    if (started) {
        access_configure(&(struct access_policy){token, listener.on_loopback, listener.port,
                                                 settings.allowed_hosts.items, settings.allowed_hosts.count});
        run();
    }
    if (listening && listener.unix_path)
        unlink(listener.unix_path);
    if (!started && error.kind == ERROR_INVALID)
        return usage_error("%s", error.detail);
    if (!started)
        log_line("%s", error.detail);
    return started ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* `ringside serve`: puts the server together, runs it, and takes it apart. */
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "config.h"
#include "proto/units.h"
#include "server/agents/listener.h"
#include "server/attach/attachment.h"
#include "server/base/clock.h"
#include "server/base/limits.h"
#include "server/base/log.h"
#include "server/base/state_lock.h"
#include "server/cli/commands.h"
#include "server/cli/options.h"
#include "server/cli/serve_access.h"
#include "server/cli/serve_settings.h"
#include "server/collections/live.h"
#include "server/config/report.h"
#include "server/exports/otlp/export.h"
#include "server/http/listen.h"
#include "server/http/server.h"
#include "server/json/writer.h"
#include "server/naming/namer.h"
#include "server/outbound/outbound.h"
#include "server/profiles/profiler.h"
#include "server/profiles/push.h"
#include "server/recordings/job.h"
#include "server/recordings/store.h"
#include "server/sessions/intake.h"
#include "server/triggers/trigger.h"

/* Two for each WebSocket and each process, and room for the rest. libwebsockets makes a table of this size. */
#define WANTED_DESCRIPTORS 65536
#define SHUTDOWN_POLL (5 * MILLISECOND)

static const struct serve_arguments *arguments;
static const struct server_options *options; /* as at the start */
static struct http_listener listener;
static uv_timer_t *shutdown_timer;
static int64_t shutdown_deadline;
static bool is_ending;
static uv_signal_t *hangup;

static void tune_process(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = MIN(limit.rlim_max, WANTED_DESCRIPTORS);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Blocks of logs and of text come and go all the time, and should not be mapped and faulted in anew for each use.
     */
    mallopt(M_MMAP_THRESHOLD, 1 * MIB);
    mallopt(M_TRIM_THRESHOLD, 8 * MIB);
    /* A fast bin's chunk that malloc_trim merges into the top of a thread's heap leaves all of that top resident. */
    mallopt(M_MXFAST, 0);
}

static void wait_for_clients(uv_timer_t *timer)
{
    bool is_quiet = !http_server_is_busy() && !otlp_exports_are_reading() && !pushes_are_busy() && !jobs_are_running();
    if (is_quiet || time_now(CLOCK_MONOTONIC) > shutdown_deadline)
        uv_stop(loop_get());
    else
        loop_start_timer(timer, wait_for_clients, SHUTDOWN_POLL);
}

/* Streams get what is left, and their `end`. A second signal does not wait for that. */
static void on_signal(uv_signal_t *handle, int number)
{
    (void)handle, (void)number;
    shutdown_deadline = is_ending ? 0 : time_now(CLOCK_MONOTONIC) + LIMIT_SHUTDOWN_WAIT;
    if (is_ending)
        return;
    is_ending = true;
    log_info("shutting down");
    http_server_refuse_new();
    WITH_STATE_LOCK;
    triggers_close();
    store_refuse_new();
    struct session *session;
    TAILQ_FOREACH (session, sessions_all(), link)
        session_stop_now(session, "shutdown");
    profilers_interrupt();
    pushes_wind_down();
    shutdown_timer = loop_create_timer(NULL);
    loop_start_timer(shutdown_timer, wait_for_clients, 0);
}

static void on_hangup(uv_signal_t *handle, int number)
{
    (void)handle, (void)number;
    if (!is_ending)
        serve_settings_reload();
}

static uv_signal_t *watch_signal(int number, uv_signal_cb callback)
{
    uv_signal_t *handle = allocate(sizeof *handle);
    uv_signal_init(loop_get(), handle);
    uv_signal_start(handle, callback, number);
    return handle;
}

static void announce_in_json(void)
{
    AUTO_BUFFER json = {0};
    json_begin_object(&json, NULL);
    json_string(&json, "version", PACKAGE_VERSION);
    json_string(&json, "url", listener.url);
    json_string(&json, "socket", agent_listener_path());
    print_json(&json);
}

static void announce(void)
{
    printf("ringside " PACKAGE_VERSION " is listening on %s\n", listener.url);
    printf("Agents connect to %s\n", agent_listener_path());
    /* Only a terminal gets the token: anything else may be a log. */
    const char *token = serve_access_generated_token();
    if (token && !listener.unix_path && isatty(STDOUT_FILENO))
        printf("Open %s/#token=%s\n", listener.url, token);
    fflush(stdout);
}

/* False if the config file asked for what cannot be started; then it shuts down at once. */
static bool run(struct error *error)
{
    uv_signal_t *terminate = watch_signal(SIGTERM, on_signal), *interrupt = watch_signal(SIGINT, on_signal);
    serve_access_publish();
    stack_namers_open();
    live_collections_open(options->data_dir);
    bool started = serve_settings_start_orders(error);
    if (started) {
        arguments->as_json ? announce_in_json() : announce();
        clearerr(stdout); /* a greeting that nobody reads is no failure of the server */
        log_info("started: version " PACKAGE_VERSION ", clients at %s, agents at %s", listener.url,
                 agent_listener_path());
    } else {
        on_signal(NULL, 0);
    }
    uv_run(loop_get(), UV_RUN_DEFAULT);
    samplers_close();
    stack_namers_close();

    loop_discard(shutdown_timer);
    store_finish_work();
    http_server_stop();
    otlp_exports_close();
    live_collections_close();
    store_finish_work();
    agent_listener_close();
    serve_access_stop();
    state_lock();
    pushes_close();
    attachments_close();
    while (!TAILQ_EMPTY(sessions_all()))
        session_forget(TAILQ_FIRST(sessions_all()));
    intake_close();
    state_unlock();
    outbound_shut_down();
    /* Closing the handles would bring back the default action, and a late signal would then change the exit status. */
    uv_unref((uv_handle_t *)terminate);
    uv_unref((uv_handle_t *)interrupt);
    uv_unref((uv_handle_t *)hangup);
    loop_close();
    return started;
}

static bool serve(const struct settings *settings, struct error *error)
{
    options = &settings->values;
    serve_settings_begin();
    tune_process();
    memory_set_budget(options->memory_budget);
    clock_calibrate();
    bool listening = http_listen(&listener, options->listen, options->tls_cert != NULL, error);
    bool started = listening && serve_access_start(options, &listener, error) && http_server_start(&listener, error) &&
                   agent_listener_open(options->socket, error);
    if (started) {
        loop_start_workers();
        store_open(options->data_dir);
        started = run(error);
    }
    if (listening && listener.unix_path)
        unlink(listener.unix_path);
    if (!started)
        settings_locate(settings, error);
    return started;
}

static void print_settings(const struct settings *settings)
{
    AUTO_BUFFER report = {0};
    if (arguments->as_json) {
        json_begin_object(&report, NULL);
        settings_write_json(&report, settings);
        print_json(&report);
    } else {
        settings_write_text(&report, settings);
        fputs(buffer_text(&report), stdout);
    }
}

int command_serve(int argc, char **argv)
{
    arguments = serve_parse_arguments(argc, argv);
    struct error error;
    loop_open();
    /* Before the file is read, so that a change while the server starts is not missed. */
    hangup = arguments->check ? NULL : watch_signal(SIGHUP, on_hangup);
    const struct settings *settings = serve_settings_load(arguments, &error);
    if (!settings || arguments->check) {
        outbound_shut_down();
        loop_close();
    }
    if (!settings && error.kind == ERROR_INVALID)
        return usage_error("%s", error.detail);
    if (!settings || (!arguments->check && !serve(settings, &error))) {
        log_critical("%s", error.detail);
        return error.kind == ERROR_INVALID ? EXIT_USAGE : EXIT_FAILURE;
    }
    if (arguments->check)
        print_settings(settings);
    log_flush();
    return EXIT_SUCCESS;
}

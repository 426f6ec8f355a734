/* Profiles: of a live process from now on, and of the samples in a session. */
#include <inttypes.h>
#include <stdio.h>

#include "proto/units.h"
#include "server/base/clock.h"
#include "server/base/limits.h"
#include "server/base/parse.h"
#include "server/http/handlers/common.h"
#include "server/http/work.h"
#include "server/profiles/formats/format.h"
#include "server/profiles/profiler.h"
#include "server/profiles/session_profile.h"

#define DEFAULT_DURATION (30 * SECOND) /* as in Go, so pprof's timeout allows for it */

struct profiling {
    const struct profile_format *format;
    bool by_thread;
    int64_t duration;
    struct watcher alarm;
    struct profiler *profiler;
    struct session_profile *reading;
    bool has_read_all;
    struct profile *profile;
    struct profile_summary summary;
    struct buffer body;
    bool fits;
};

static void release_profiling(void *state)
{
    struct profiling *profiling = state;
    watcher_stop(&profiling->alarm);
    state_lock();
    profiler_destroy(profiling->profiler);
    session_profile_close(profiling->reading);
    state_unlock();
    profile_destroy(profiling->profile);
    buffer_free(&profiling->body);
    free(profiling);
}

/* `go tool pprof` shows the cause of an error only if it comes as Go's own handlers send it. */
static void refuse(struct request *request)
{
    const char *agent = request_header(request, MHD_HTTP_HEADER_USER_AGENT);
    if (request->route->handle != handle_pprof || !agent || strncmp(agent, "Go-http-client/", 15) != 0) {
        reply_error(request);
        return;
    }
    struct buffer text = {0};
    buffer_append_text(&text, request->error.detail);
    reply_buffer(request, status_of_error(&request->error), MEDIA_TEXT, &text);
    reply_add_header(request, "X-Go-Pprof", "1");
}

static bool read_format(struct request *request)
{
    struct profiling *profiling = request->state = allocate_zeroed(sizeof *profiling);
    request->release_state = release_profiling;
    const char *threads = request_query(request, "threads");
    profiling->format = profile_format_parse("format", request_query(request, "format"), &request->error);
    profiling->by_thread = profiling->format && profiling->format->by_thread;
    return profiling->format && (!threads || parse_boolean("threads", threads, &profiling->by_thread, &request->error));
}

/* ---- The reply ---- */

static void write_profile(struct request *request)
{
    struct profiling *profiling = request->state;
    profile_summarize(profiling->profile, &profiling->summary);
    struct profile_export export = {profiling->profile, &profiling->summary, profiling->by_thread};
    profiling->fits = profiling->format->write(&profiling->body, &export);
}

PRINTF_LIKE(3) static void add_header(struct request *request, const char *name, const char *format, ...)
{
    char value[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(value, sizeof value, format, arguments);
    va_end(arguments);
    reply_add_header(request, name, value);
}

/* Not every format has a place for the figures, so they are headers too. */
static void reply_profile(struct request *request)
{
    struct profiling *profiling = request->state;
    if (!profiling->fits) {
        error_set(&request->error, ERROR_INVALID,
                  "format: as %s the profile takes over %zu MiB; ask for pprof, threads=false or a shorter time",
                  profiling->format->name, LIMIT_PROFILE_REPLY_BYTES / MIB);
        refuse(request);
        return;
    }
    reply_buffer(request, MHD_HTTP_OK, profiling->format->media_type, &profiling->body);
    add_header(request, "Content-Disposition", "attachment; filename=\"profile%s\"", profiling->format->extension);
    add_header(request, "Ringside-Samples", "%" PRIu64, profiling->summary.totals.samples);
    add_header(request, "Ringside-Lost", "%" PRIu64, profiling->profile->lost);
    add_header(request, "Ringside-Resolved-Share", "%.6f", profiling->summary.resolved_share);
    add_header(request, "Ringside-Partial", "%s", profiling->profile->partial ? "true" : "false");
}

/* ---- A live process ---- */

static void stop_sampling(struct watcher *alarm)
{
    WITH_STATE_LOCK;
    profiler_stop(CONTAINER_OF(alarm, struct profiling, alarm)->profiler);
}

static void wait_for_profile(struct request *request)
{
    struct profiling *profiling = request->state;
    state_lock();
    struct sampler_status status = *profiler_status(profiling->profiler);
    if (status.state == SAMPLER_RUNNING && !profiling->alarm.changed) {
        profiling->alarm.changed = stop_sampling;
        watcher_wake_after(&profiling->alarm, profiling->duration - MAX(clock_wall_now() - status.began, 0));
    }
    profiling->profile = profiler_take(profiling->profiler);
    if (profiling->profile) {
        watcher_stop(&profiling->alarm);
        profiler_destroy(profiling->profiler);
        profiling->profiler = NULL;
    }
    state_unlock();
    if (profiling->profile && status.failed && intern_set_count(&profiling->profile->stacks) == 0) {
        request->error = status.failure;
        refuse(request);
    } else if (profiling->profile) {
        request_work(request, write_profile, reply_profile);
    }
}

static bool read_seconds(const char *text, int64_t *duration, struct error *error)
{
    AUTO_FREE char *with_unit = format_string("%.64ss", text ? text : "");
    *duration = DEFAULT_DURATION;
    return !text ||
           (!text[strspn(text, "0123456789.")] && parse_duration(with_unit, duration) &&
            *duration >= LIMIT_PROFILE_MIN_DURATION && *duration <= LIMIT_PROFILE_MAX_DURATION) ||
           fail(error, ERROR_INVALID, "seconds: \"%.64s\" is not a number from %g to %g", text,
                (double)LIMIT_PROFILE_MIN_DURATION / SECOND, (double)LIMIT_PROFILE_MAX_DURATION / SECOND);
}

static bool read_live_query(struct request *request, struct profile_options *options)
{
    return read_format(request) &&
           read_seconds(request_query(request, "seconds"), &((struct profiling *)request->state)->duration,
                        &request->error) &&
           profile_options_from_text(options, "", request_query(request, "frequency"), request_query(request, "mode"),
                                     &request->error);
}

static void start_profiling(struct request *request, struct profile_options options)
{
    struct profiling *profiling = request->state;
    state_lock();
    profiling->profiler = profiler_start(request->process, options, &request->error);
    state_unlock();
    if (profiling->profiler)
        request_wait(request, wait_for_profile);
    else
        refuse(request);
}

void handle_profile(struct request *request)
{
    struct profile_options options;
    if (!read_live_query(request, &options))
        refuse(request);
    else if (bind_process(request))
        start_profiling(request, options);
}

static struct process *sole_live_process(struct error *error)
{
    struct process *process, *found = NULL;
    size_t count = 0;
    AUTO_BUFFER names = {0};
    TAILQ_FOREACH (process, processes_all(), link) {
        if (process->state == PROCESS_EXITED)
            continue;
        if (names.length < 300)
            buffer_printf(&names, "%s%.40s (pid %u)", count ? ", " : "", process->name, process->pid);
        found = process;
        count++;
    }
    if (count == 0)
        error_set(error, ERROR_NOT_FOUND, "process: none is running; start one with `ringside run`");
    else if (count > 1)
        error_set(error, ERROR_CONFLICT, "process: choose one with ?process=; there are %s", buffer_text(&names));
    return count == 1 ? found : NULL;
}

static bool bind_process_of_query(struct request *request)
{
    WITH_STATE_LOCK;
    const char *key = request_query(request, "process");
    struct process *process = key ? process_find(key, &request->error) : sole_live_process(&request->error);
    request->process = process ? process_hold(process) : NULL;
    return process != NULL;
}

void handle_pprof(struct request *request)
{
    struct profile_options options;
    if (read_live_query(request, &options) && bind_process_of_query(request))
        start_profiling(request, options);
    else
        refuse(request);
}

/* ---- A session ---- */

static void read_some(struct request *request)
{
    struct profiling *profiling = request->state;
    profiling->has_read_all = session_profile_take_turn(profiling->reading);
    if (profiling->has_read_all)
        profiling->profile = session_profile_finish(profiling->reading, &request->error);
    if (profiling->profile)
        write_profile(request);
}

static void read_on(struct request *request)
{
    struct profiling *profiling = request->state;
    if (!profiling->has_read_all)
        request_work(request, read_some, read_on);
    else if (profiling->profile)
        reply_profile(request);
    else
        refuse(request);
}

void handle_session_profile(struct request *request)
{
    struct selection selection;
    if (!read_format(request)) {
        refuse(request);
        return;
    }
    if (!bind_session(request) || !query_selection(request, &selection))
        return;
    struct profiling *profiling = request->state;
    state_lock();
    profiling->reading = session_profile_open(request->session, &selection, request_query(request, "process"));
    state_unlock();
    read_on(request);
}

#include "server/cli/serve_settings.h"

#include <sys/stat.h>

#include "proto/socket_path.h"
#include "server/audit/audit.h"
#include "server/base/limit_table.h"
#include "server/base/log.h"
#include "server/base/state_lock.h"
#include "server/cli/serve_access.h"
#include "server/cli/serve_push.h"
#include "server/config/orders.h"
#include "server/recordings/store.h"
#include "server/sessions/expiry.h"

static const struct serve_arguments *arguments;
static struct settings *first; /* what cannot change points into these */
static struct settings *running;

static void apply_limits(const struct server_options *options)
{
    store_set_quota(options->quota);
    limits = (struct settable_limits){
        .processes = options->max_processes,
        .sessions = options->max_sessions,
        .connections = options->max_connections,
        .request_rate = options->max_request_rate,
        .request_time = options->request_timeout,
        .exited_age = options->keep_exited,
        .quota = options->quota,
    };
    WITH_STATE_LOCK;
    expiry_review();
}

static void apply_log(const struct server_options *options)
{
    log_configure((enum log_level)options->log_level, (enum log_format)options->log_format);
}

static bool check_socket_path(const char *flag, const char *path, struct error *error)
{
    return !path || strlen(path) < SOCKET_PATH_BYTES ||
           fail(error, ERROR_INVALID, "%s: a socket's path has at most %zu bytes", flag, SOCKET_PATH_BYTES - 1);
}

static bool check_paths(const struct server_options *options, struct error *error)
{
    struct stat file;
    if (options->data_dir && stat(options->data_dir, &file) == 0 && !S_ISDIR(file.st_mode))
        return fail(error, ERROR_INVALID, "--data-dir: %.300s is not a folder", options->data_dir);
    const char *unix_path = http_address_is_unix(options->listen) ? options->listen + strlen("unix:") : NULL;
    return check_socket_path("--socket", options->socket, error) && check_socket_path("--listen", unix_path, error);
}

static bool check(const struct settings *settings, struct error *error)
{
    bool valid = check_paths(&settings->values, error) && serve_access_check(&settings->values, error) &&
                 serve_push_check(&settings->values, error);
    if (!valid)
        settings_locate(settings, error);
    WITH_STATE_LOCK;
    return valid && orders_check(&settings->file, settings->values.max_sessions, error);
}

static struct settings *read_and_check(struct error *error)
{
    struct settings *settings = settings_read(arguments->flags, arguments->config, error);
    if (settings && check(settings, error))
        return settings;
    settings_free(settings);
    return NULL;
}

const struct settings *serve_settings_load(const struct serve_arguments *given, struct error *error)
{
    arguments = given;
    running = first = read_and_check(error);
    return first;
}

void serve_settings_begin(void)
{
    apply_log(&first->values);
    log_open();
    apply_limits(&first->values);
}

static bool follow_orders(bool push_changed, struct buffer *changes, struct error *error)
{
    WITH_STATE_LOCK;
    bool has_push = serve_push_follow(&running->values, push_changed, error);
    return orders_follow(&running->file, changes, error) && has_push;
}

bool serve_settings_start_orders(struct error *error)
{
    AUTO_BUFFER changes = {0};
    return follow_orders(true, &changes, error);
}

/* ---- Reloading ---- */

/* False if some standing order could not be started. All else has changed even then. */
static bool switch_to(struct settings *fresh, struct buffer *changes, struct error *error)
{
    bool push_changed = false;
    for (const struct server_option *option = server_option_table; option->name; option++) {
        if (!settings_differ(fresh, running, option))
            continue;
        buffer_printf(changes, "%s%s", changes->length ? ", " : "", server_option_key(option).text);
        push_changed |= strstr(option->name, "pyroscope") != NULL;
    }
    struct settings *old = running;
    running = fresh;
    apply_log(&fresh->values);
    apply_limits(&fresh->values);
    serve_access_reload(&fresh->values);
    if (old != first)
        settings_free(old);
    return follow_orders(push_changed, changes, error);
}

/* The file must do for a restart, and also together with the values that stay until then. */
static struct settings *prepare(struct buffer *kept, struct error *error)
{
    /* A pipe would now seem to be empty, which would undo every setting, or it would block the loop. */
    struct stat file;
    if (arguments->config && stat(arguments->config, &file) == 0 && !S_ISREG(file.st_mode)) {
        error_set(error, ERROR_INVALID, "%.300s is not a regular file, so it is read only once", arguments->config);
        return NULL;
    }
    struct settings *fresh = read_and_check(error);
    if (!fresh)
        return NULL;
    settings_keep_fixed(fresh, running, kept);
    if ((kept->length == 0 || check(fresh, error)) && serve_access_prepare(&fresh->values, error))
        return fresh;
    settings_free(fresh);
    return NULL;
}

static void audit_reload(const struct error *failure, struct buffer *changes)
{
    struct buffer json = {0};
    audit_begin(&json, "reloadConfig", failure ? "failed" : "done");
    json_string(&json, "changes", changes->length ? buffer_text(changes) : NULL);
    if (failure)
        json_string(&json, "detail", failure->detail);
    audit_finish(&json);
}

void serve_settings_reload(void)
{
    struct error error;
    AUTO_BUFFER kept = {0};
    AUTO_BUFFER changes = {0};
    struct settings *fresh = prepare(&kept, &error);
    bool is_whole = fresh && switch_to(fresh, &changes, &error);
    if (!fresh) {
        /* A mistake elsewhere must not keep a withdrawn token in force. */
        serve_access_reload(&running->values);
        log_error("the settings stay as they were: %s", error.detail);
    } else {
        log_info("reloaded: %s", changes.length ? buffer_text(&changes) : "no setting has changed");
        if (!is_whole)
            log_error("not all could be started, until the next SIGHUP: %s", error.detail);
        if (kept.length)
            log_warning("a restart is needed to change %s", buffer_text(&kept));
    }
    audit_reload(is_whole ? NULL : &error, &changes);
}

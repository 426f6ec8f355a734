/* Creating, listing, stopping and deleting sessions. */
#include "server/base/limits.h"
#include "server/http/handlers/common.h"
#include "server/recordings/recorder.h"
#include "server/recordings/recording.h"
#include "server/recordings/store.h"
#include "server/sessions/contents.h"
#include "server/sessions/warnings.h"

static void write_contents(struct buffer *json, const struct session *session)
{
    struct session_extent extent = session_extent(session);
    json_unsigned(json, "first_seq", extent.first_seq);
    json_unsigned(json, "last_seq", extent.last_seq);
    json_time(json, "first_time", extent.first_time);
    json_time(json, "last_time", extent.last_time);
    origin_list origins;
    session_origins(session, &origins);
    json_begin_array(json, "processes");
    for (size_t i = 0; i < MIN(origins.count, LIMIT_LISTED_PROCESSES); i++) {
        json_begin_object(json, NULL);
        json_string(json, "id", origins.items[i]->id.text);
        json_unsigned(json, "pid", origins.items[i]->pid);
        json_string(json, "name", origins.items[i]->name);
        json_string(json, "runtime", origins.items[i]->runtime);
        json_end_object(json);
    }
    json_end_array(json);
    free(origins.items);
}

static void write_damage(struct buffer *json, const struct recording *recording)
{
    json_begin_array(json, "damage");
    for (size_t i = 0; recording && i < recording->damage.count; i++) {
        const struct damage *damage = &recording->damage.items[i];
        json_begin_object(json, NULL);
        json_string(json, "file", damage->file);
        json_unsigned(json, "offset", damage->offset);
        json_unsigned(json, "bytes", damage->bytes);
        json_string(json, "reason", damage->reason);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_files(struct buffer *json, const struct session *session)
{
    AUTO_FREE char *folder = store_path(&session->id, NULL);
    json_string(json, "folder", folder);
    json_unsigned(json, "backlog_bytes", session->recorder ? recorder_backlog(session->recorder) : 0);
    json_unsigned(json, "dropped", session->dropped);
    if (session->source.kind) {
        json_begin_object(json, "source");
        json_string(json, "kind", session->source.kind);
        json_string(json, "session", session->source.id.text[0] ? session->source.id.text : NULL);
        json_end_object(json);
    }
    WITH_MUTEX(&session->recording->lock);
    json_unsigned(json, "bytes", session->recording->bytes);
    json_unsigned(json, "rundown_bytes", 0);
    json_unsigned(json, "files", session->recording->segments.count);
    write_damage(json, session->recording);
}

static void write_storage(struct buffer *json, const struct session *session)
{
    json_string(json, "error", session->error);
    json_boolean(json, "cut_short", session->cut_short);
    if (session->recording) {
        write_files(json, session);
        return;
    }
    json_unsigned(json, "bytes", session->log.bytes);
    json_unsigned(json, "rundown_bytes", session->log.rundown_bytes);
    write_damage(json, NULL);
}

/* With the lock. */
static void write_session(struct buffer *json, struct session *session)
{
    const warning_list *warnings = session_warnings(session);
    bool stopped = session->phase == SESSION_STOPPED;
    json_begin_object(json, NULL);
    json_string(json, "id", session->id.text);
    json_string(json, "state", stopped ? "stopped" : "running");
    json_string(json, "reason", stopped ? session->end_reason : NULL);
    json_unsigned(json, "events", session->events);
    json_unsigned(json, "lost", session->lost);
    write_storage(json, session);
    write_contents(json, session);
    json_time(json, "created_at", session->created_at);
    json_time(json, "stopped_at", session->stopped_at);
    json_boolean(json, "transient", session->spec.transient);
    session_write_lists(json, session);
    left_out_write(json, &session->left_out);
    json_begin_array(json, "warnings");
    warnings_write(json, warnings);
    if (session->met_budget)
        json_string(json, NULL, "max_bytes: the server's memory budget has let it hold less; raise --memory-budget");
    json_end_array(json);
    session_spec_write(json, &session->spec);
    json_end_object(json);
}

void reply_session(struct request *request, unsigned status)
{
    WITH_STATE_LOCK;
    struct buffer json = {0};
    /* A client that polls must not undo the holding back. */
    if (!request->session->recorder || !recorder_holds_back(request->session->recorder))
        session_catch_up(request->session);
    write_session(&json, request->session);
    reply_json(request, status, &json);
}

void reply_created_session(struct request *request)
{
    AUTO_FREE char *location = format_string("/v1/sessions/%s", request->session->id.text);
    reply_session(request, MHD_HTTP_CREATED);
    reply_add_header(request, MHD_HTTP_HEADER_LOCATION, location);
}

/* One that could not write even its first file was no use to anybody. */
static bool has_failed_to_start(struct request *request)
{
    struct session *session = request->session;
    WITH_STATE_LOCK;
    if (!session->error || session->deleted)
        return false;
    pthread_mutex_lock(&session->recording->lock);
    bool has_records = recording_last_label(session->recording) != NULL;
    pthread_mutex_unlock(&session->recording->lock);
    if (has_records)
        return false;
    error_set(&request->error, session->error_kind, "%s", session->error);
    session_delete(session);
    return true;
}

static void reply_if_started(struct request *request)
{
    if (request->session->phase == SESSION_STARTING)
        return;
    if (has_failed_to_start(request))
        reply_error(request);
    else
        reply_created_session(request);
}

void handle_create_session(struct request *request)
{
    AUTO_JSON *body = json_parse(&request->body, LIMIT_BODY_BYTES, &request->error);
    struct session_spec spec;
    if (!body || !session_spec_parse(&spec, body, &request->error))
        reply_error(request);
    else if (start_session(request, &spec))
        request_wait(request, reply_if_started);
}

void handle_sessions(struct request *request)
{
    WITH_STATE_LOCK;
    struct buffer json = {0};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "sessions");
    struct session *session;
    TAILQ_FOREACH (session, sessions_all(), link)
        if (!session->spec.tap)
            write_session(&json, session);
    json_end_array(&json);
    json_end_object(&json);
    reply_json(request, MHD_HTTP_OK, &json);
}

void handle_session(struct request *request)
{
    if (bind_session(request))
        reply_session(request, MHD_HTTP_OK);
}

static void reply_if_stopped(struct request *request)
{
    if (request->session->phase == SESSION_STOPPED)
        reply_session(request, MHD_HTTP_OK);
}

void handle_stop_session(struct request *request)
{
    if (!bind_session(request))
        return;
    state_lock();
    session_stop(request->session, "stopped");
    state_unlock();
    request_wait(request, reply_if_stopped);
}

static void reply_if_gone(struct request *request)
{
    if (!request->session->has_files)
        reply_empty(request);
}

void handle_delete_session(struct request *request)
{
    if (!bind_session(request))
        return;
    state_lock();
    session_delete(request->session);
    state_unlock();
    request_wait(request, reply_if_gone);
}

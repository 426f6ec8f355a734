/* Creating, listing, stopping and deleting sessions. */
#include "server/base/limits.h"
#include "server/http/handlers/common.h"

static void write_ids(struct buffer *json, const char *key, const id_list *ids)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < ids->count; i++)
        json_string(json, NULL, ids->items[i].text);
    json_end_array(json);
}

/* With the lock. */
static void write_session(struct buffer *json, const struct session *session)
{
    bool stopped = session->phase == SESSION_STOPPED;
    json_begin_object(json, NULL);
    json_string(json, "id", session->id.text);
    json_string(json, "state", stopped ? "stopped" : "running");
    json_string(json, "reason", stopped ? session->end_reason : NULL);
    json_unsigned(json, "events", session->events);
    json_unsigned(json, "lost", session->lost);
    json_unsigned(json, "bytes", session->log.bytes);
    json_unsigned(json, "rundown_bytes", session->log.rundown_bytes);
    json_time(json, "created_at", session->created_at);
    json_time(json, "stopped_at", session->stopped_at);
    json_boolean(json, "transient", session->spec.transient);
    write_ids(json, "joined_late", &session->joined_late);
    write_ids(json, "unresponsive", &session->unresponsive);
    write_ids(json, "cut_off", &session->cut_off);
    session_spec_write(json, &session->spec);
    json_end_object(json);
}

static void reply_session(struct request *request, unsigned status)
{
    WITH_STATE_LOCK;
    struct buffer json = {0};
    session_catch_up(request->session);
    write_session(&json, request->session);
    reply_json(request, status, &json);
}

static void reply_if_started(struct request *request)
{
    if (request->session->phase == SESSION_STARTING)
        return;
    AUTO_FREE char *location = format_string("/v1/sessions/%s", request->session->id.text);
    reply_session(request, MHD_HTTP_CREATED);
    reply_add_header(request, MHD_HTTP_HEADER_LOCATION, location);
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
    const struct session *session;
    TAILQ_FOREACH (session, sessions_all(), link)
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

void handle_delete_session(struct request *request)
{
    if (!bind_session(request))
        return;
    WITH_STATE_LOCK;
    session_delete(request->session);
    reply_empty(request);
}

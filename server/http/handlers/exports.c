/* A session's exports to collectors. */
#include "server/base/limits.h"
#include "server/exports/otlp/export.h"
#include "server/http/handlers/common.h"

static void reply_export(struct request *request, unsigned status, const struct otlp_export *job)
{
    struct buffer json = {0};
    otlp_export_write(&json, job);
    reply_json(request, status, &json);
}

void handle_create_export(struct request *request)
{
    if (!bind_session(request))
        return;
    AUTO_JSON *body = json_parse(&request->body, LIMIT_BODY_BYTES, &request->error);
    WITH_STATE_LOCK;
    const struct otlp_export *job = body ? otlp_export_create(request->session, body, &request->error) : NULL;
    if (!job) {
        reply_error(request);
        return;
    }
    AUTO_FREE char *location =
        format_string("/v1/sessions/%s/exports/%s", request->session->id.text, otlp_export_id(job));
    reply_export(request, MHD_HTTP_CREATED, job);
    reply_add_header(request, MHD_HTTP_HEADER_LOCATION, location);
}

void handle_exports(struct request *request)
{
    if (!bind_session(request))
        return;
    WITH_STATE_LOCK;
    struct buffer json = {0};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "exports");
    otlp_exports_write(&json, request->session);
    json_end_array(&json);
    json_end_object(&json);
    reply_json(request, MHD_HTTP_OK, &json);
}

static void answer(struct request *request, bool deletes)
{
    if (!bind_session(request))
        return;
    WITH_STATE_LOCK;
    struct otlp_export *job = otlp_export_find(request->session, request->parameters[1], &request->error);
    if (!job) {
        reply_error(request);
    } else if (deletes) {
        otlp_export_delete(job);
        reply_empty(request);
    } else {
        reply_export(request, MHD_HTTP_OK, job);
    }
}

void handle_export(struct request *request)
{
    answer(request, false);
}

void handle_delete_export(struct request *request)
{
    answer(request, true);
}

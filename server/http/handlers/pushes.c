/* The two ways into a profile store: pushes to Pyroscope, and the list of targets for those that scrape. */
#include <stdio.h>

#include "server/base/limits.h"
#include "server/http/handlers/common.h"
#include "server/profiles/push.h"

static void reply_push(struct request *request, const struct push *push, unsigned status)
{
    struct buffer json = {0};
    if (!push) {
        reply_error(request);
        return;
    }
    push_write(&json, push);
    reply_json(request, status, &json);
    AUTO_FREE char *location = format_string("/v1/pushes/%s", push_id(push));
    if (status == MHD_HTTP_CREATED)
        reply_add_header(request, MHD_HTTP_HEADER_LOCATION, location);
}

void handle_create_push(struct request *request)
{
    AUTO_JSON *body = json_parse(&request->body, LIMIT_BODY_BYTES, &request->error);
    WITH_STATE_LOCK;
    reply_push(request, body ? push_create(body, &request->error) : NULL, MHD_HTTP_CREATED);
}

void handle_push(struct request *request)
{
    WITH_STATE_LOCK;
    reply_push(request, push_find(request->parameters[0], &request->error), MHD_HTTP_OK);
}

void handle_pushes(struct request *request)
{
    WITH_STATE_LOCK;
    struct buffer json = {0};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "pushes");
    for (const struct push *push = NULL; (push = push_next(push));)
        push_write(&json, push);
    json_end_array(&json);
    json_end_object(&json);
    reply_json(request, MHD_HTTP_OK, &json);
}

void handle_delete_push(struct request *request)
{
    WITH_STATE_LOCK;
    struct push *push = push_find(request->parameters[0], &request->error);
    if (push)
        push_delete(push);
    (push ? reply_empty : reply_error)(request);
}

/* Prometheus, Parca and Alloy all turn a label `__param_X` into the parameter X. */
static void write_target(struct buffer *json, const struct process *process, const char *address)
{
    char pid[16];
    snprintf(pid, sizeof pid, "%u", process->pid);
    json_begin_object(json, NULL);
    json_begin_array(json, "targets");
    json_string(json, NULL, address);
    json_end_array(json);
    json_begin_object(json, "labels");
    json_string(json, "__param_process", process->id.text);
    json_string(json, "service_name", process->name);
    json_string(json, "process", process->id.text);
    json_string(json, "pid", pid);
    json_string(json, "runtime", process->runtime);
    json_end_object(json);
    json_end_object(json);
}

void handle_discovery(struct request *request)
{
    const char *key = request_query(request, "process"), *address = request_query(request, "address");
    address = address ? address : request_header(request, MHD_HTTP_HEADER_HOST);
    if (!address || strlen(address) > RINGSIDE_MAX_NAME || strpbrk(address, "/@?# ")) {
        reply_problem(request, MHD_HTTP_BAD_REQUEST, "address: give the HOST:PORT at which scrapers reach this server");
        return;
    }
    WITH_STATE_LOCK;
    struct buffer json = {0};
    json_begin_array(&json, NULL);
    const struct process *process;
    TAILQ_FOREACH (process, processes_all(), link)
        if (process->state != PROCESS_EXITED && (!key || process_answers_to(process, key)))
            write_target(&json, process, address);
    json_end_array(&json);
    reply_json(request, MHD_HTTP_OK, &json);
}

/* Starting, listing, stopping, downloading and deleting collections. */
#include <errno.h>
#include <fcntl.h>

#include "proto/units.h"
#include "server/base/parse.h"
#include "server/collections/live.h"
#include "server/http/handlers/common.h"
#include "server/json/members.h"

#define DEFAULT_MAX_BYTES (1 * GIB)
#define DEFAULT_BUFFER_BYTES (64 * MIB)
#define MAX_BODY_VALUES 16

static bool read_size(const cJSON *body, const char *key, uint64_t least, uint64_t most, uint64_t *size,
                      struct error *error)
{
    char digits[JSON_NUMBER_TEXT_BYTES];
    const cJSON *value = json_member(body, key);
    const char *text = json_string_or_integer(value, digits);
    if (!text)
        return !value || json_wrong_type(key, value, "a whole number", error);
    return (parse_size(text, size) && *size >= least && *size <= most) ||
           fail(error, ERROR_INVALID, "%s: \"%.64s\" is not from %zu to %zu", key, text, (size_t)least, (size_t)most);
}

static bool parse_spec(struct request *request, struct collection_spec *spec)
{
    static const char *const keys[] = {"duration", "max_contexts", "max_bytes", "buffer_bytes", NULL};
    struct error *error = &request->error;
    struct collector_limits *limits = &spec->limits;
    *spec = (struct collection_spec){.limits = {.buffer_bytes = DEFAULT_BUFFER_BYTES, .max_bytes = DEFAULT_MAX_BYTES}};
    AUTO_JSON *body = json_parse(&request->body, MAX_BODY_VALUES, error);
    return body && json_check_object(NULL, body, keys, error) &&
           json_read_duration(NULL, json_member(body, "duration"), MILLISECOND, LIMIT_SESSION_DURATION,
                              "from 1ms to a year", &spec->duration, error) &&
           read_size(body, "max_contexts", 1, LIMIT_COLLECTION_CONTEXTS, &limits->max_contexts, error) &&
           read_size(body, "max_bytes", KIB, LIMIT_COLLECTION_BYTES, &limits->max_bytes, error) &&
           read_size(body, "buffer_bytes", SPOOL_MIN_BYTES, SPOOL_MAX_BYTES, &limits->buffer_bytes, error);
}

static void write_collection(struct buffer *json, struct live_collection *collection)
{
    struct collection_status status;
    live_collection_status(collection, &status);
    const struct collection_spec *spec = &collection->spec;
    int error = status.write_error ? status.write_error : status.summary.refusal;
    json_begin_object(json, NULL);
    json_string(json, "id", collection->id.text);
    json_string(json, "process", collection->process_id.text);
    json_unsigned(json, "pid", collection->pid);
    json_string(json, "process_name", collection->process_name);
    json_string(json, "state", status.is_stopped ? "stopped" : "running");
    json_string(json, "reason", status.is_stopped ? status.reason : NULL);
    json_string(json, "error", error ? strerror(error) : NULL);
    json_boolean(json, "unresponsive", status.summary.processes == 0);
    json_time(json, "created_at", collection->created_at);
    json_time(json, "stopped_at", status.stopped_at);
    spec->duration ? json_duration(json, "duration", spec->duration) : json_null(json, "duration");
    spec->limits.max_contexts ? json_unsigned(json, "max_contexts", spec->limits.max_contexts)
                              : json_null(json, "max_contexts");
    json_unsigned(json, "max_bytes", spec->limits.max_bytes);
    json_unsigned(json, "buffer_bytes", spec->limits.buffer_bytes);
    collection_summary_write(json, &status.summary);
    json_end_object(json);
}

static void reply_collection(struct request *request, unsigned status, struct live_collection *collection)
{
    struct buffer json = {0};
    write_collection(&json, collection);
    reply_json(request, status, &json);
}

/* At each step anew, since it may be deleted while a request waits. NULL: it has replied. */
static struct live_collection *find(struct request *request, struct collection_status *status)
{
    const char *id = request->state ? request->state : request->parameters[0];
    struct live_collection *collection = live_collection_find(id, &request->error);
    if (!collection)
        reply_error(request);
    else if (status)
        live_collection_status(collection, status);
    return collection;
}

static void reply_if_joined(struct request *request)
{
    struct collection_status status;
    struct live_collection *collection = find(request, &status);
    if (!collection)
        return;
    int refusal = status.summary.processes == 0 ? status.summary.refusal : 0;
    if (refusal) {
        live_collection_delete(collection);
        reply_problem(request, MHD_HTTP_CONFLICT, "the process cannot record: %s",
                      refusal == EBUSY ? "it is part of another collection" : strerror(refusal));
    } else if (status.summary.processes > 0 || status.is_stopped || request_age(request) > LIMIT_AGENT_WAIT) {
        AUTO_FREE char *location = format_string("/v1/collections/%s", collection->id.text);
        reply_collection(request, MHD_HTTP_CREATED, collection);
        reply_add_header(request, MHD_HTTP_HEADER_LOCATION, location);
    }
}

void handle_create_collection(struct request *request)
{
    if (!bind_process(request))
        return;
    struct collection_spec spec;
    const struct live_collection *collection =
        parse_spec(request, &spec) ? live_collection_start(request->process, &spec, &request->error) : NULL;
    if (!collection) {
        reply_error(request);
        return;
    }
    request->state = copy_string(collection->id.text);
    request_wait(request, reply_if_joined);
}

void handle_collections(struct request *request)
{
    struct buffer json = {0};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "collections");
    struct live_collection *collection;
    TAILQ_FOREACH (collection, live_collections_all(), link)
        if (!collection->is_deleted)
            write_collection(&json, collection);
    json_end_array(&json);
    json_end_object(&json);
    reply_json(request, MHD_HTTP_OK, &json);
}

void handle_collection(struct request *request)
{
    struct live_collection *collection = find(request, NULL);
    if (collection)
        reply_collection(request, MHD_HTTP_OK, collection);
}

static void reply_once_stopped(struct request *request)
{
    struct collection_status status;
    struct live_collection *collection = find(request, &status);
    if (collection && status.is_stopped)
        reply_collection(request, MHD_HTTP_OK, collection);
    else if (collection)
        live_collection_stop(collection, "stopped");
}

void handle_stop_collection(struct request *request)
{
    request_wait(request, reply_once_stopped);
}

/* It answers once the spool is closed, so that the process can be collected from again at once. */
static void delete_once_stopped(struct request *request)
{
    struct collection_status status;
    struct live_collection *collection = find(request, &status);
    if (collection && status.is_stopped) {
        live_collection_delete(collection);
        reply_empty(request);
    } else if (collection) {
        live_collection_stop(collection, "stopped");
    }
}

void handle_delete_collection(struct request *request)
{
    request_wait(request, delete_once_stopped);
}

static void send_once_stopped(struct request *request)
{
    struct collection_status status;
    const struct live_collection *collection = find(request, &status);
    if (!collection || !status.is_stopped)
        return;
    int fd = fcntl(collection->file, F_DUPFD_CLOEXEC, 0);
    if (fd < 0) {
        reply_problem(request, MHD_HTTP_INTERNAL_SERVER_ERROR, "cannot open the file: %s", strerror(errno));
        return;
    }
    AUTO_FREE char *disposition = format_string("attachment; filename=\"%s.rsc\"", collection->id.text);
    struct MHD_Response *response;
    while (!(response = MHD_create_response_from_fd64(status.summary.bytes, fd)))
        allocate_draw_on_reserve();
    reply_with(request, MHD_HTTP_OK, MEDIA_BINARY, response);
    reply_add_header(request, MHD_HTTP_HEADER_CONTENT_DISPOSITION, disposition);
}

void handle_collection_file(struct request *request)
{
    bool waits = false;
    const char *text = request_query(request, "wait_for_stop");
    if (text && !parse_boolean("wait_for_stop", text, &waits, &request->error)) {
        reply_error(request);
        return;
    }
    struct collection_status status;
    if (!find(request, &status))
        return;
    if (waits || status.reason)
        request_wait(request, send_once_stopped);
    else
        reply_problem(request, MHD_HTTP_CONFLICT,
                      "the collection is running; stop it first, or add ?wait_for_stop=true");
}

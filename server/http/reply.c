#include "server/http/reply.h"

#include <stdarg.h>
#include <stdio.h>

#include "server/base/limits.h"
#include "server/http/admission.h"
#include "server/json/writer.h"

#define STREAM_BUFFER_BYTES \
    (4 * KIB) /* libmicrohttpd uses it only for HTTP/1.0; chunks go in the connection's memory */

void reply_add_general_header(struct request *request, const char *name, const char *value)
{
    MHD_add_response_header(request->response, name, value);
}

void reply_add_header(struct request *request, const char *name, const char *value)
{
    if (!request->reply_was_refused)
        reply_add_general_header(request, name, value);
}

void reply_with(struct request *request, unsigned status, const char *media_type, struct MHD_Response *response)
{
    request->phase = REQUEST_ANSWERED;
    request->status = status;
    request->response = response;
    if (media_type)
        reply_add_header(request, MHD_HTTP_HEADER_CONTENT_TYPE, media_type);
    reply_add_header(request, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    reply_add_header(request, "X-Content-Type-Options", "nosniff");
}

void reply_buffer(struct request *request, unsigned status, const char *media_type, struct buffer *body)
{
    if (!admission_check_reply(request, body->length)) {
        request->reply_was_refused = true;
        buffer_free(body);
        return;
    }
    struct MHD_Response *response;
    while (!(response = MHD_create_response_from_buffer(body->length, buffer_text(body), MHD_RESPMEM_MUST_FREE)))
        allocate_draw_on_reserve();
    reply_with(request, status, media_type, response);
    *body = (struct buffer){0};
}

void reply_json(struct request *request, unsigned status, struct buffer *json)
{
    buffer_append_text(json, "\n");
    reply_buffer(request, status, MEDIA_JSON, json);
}

void reply_constant(struct request *request, const char *media_type, const char *text)
{
    struct MHD_Response *response;
    while (!(response = MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_PERSISTENT)))
        allocate_draw_on_reserve();
    reply_with(request, MHD_HTTP_OK, media_type, response);
}

void reply_empty(struct request *request)
{
    reply_buffer(request, MHD_HTTP_NO_CONTENT, NULL, &(struct buffer){0});
}

void problem_begin(struct buffer *json, unsigned status, const char *detail)
{
    json_begin_object(json, NULL);
    json_string(json, "type", "about:blank");
    json_string(json, "title", MHD_get_reason_phrase_for(status));
    json_unsigned(json, "status", status);
    json_string(json, "detail", detail);
}

void problem_finish(struct request *request, unsigned status, struct buffer *json)
{
    buffer_append_text(json, "}\n");
    reply_buffer(request, status, MEDIA_PROBLEM, json);
}

void reply_problem(struct request *request, unsigned status, const char *format, ...)
{
    char detail[sizeof request->error.detail];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    struct buffer json = {0};
    problem_begin(&json, status, detail);
    problem_finish(request, status, &json);
}

unsigned status_of_error(const struct error *error)
{
    static const unsigned statuses[] = {
        [ERROR_INVALID] = MHD_HTTP_BAD_REQUEST,          [ERROR_FORBIDDEN] = MHD_HTTP_FORBIDDEN,
        [ERROR_NOT_FOUND] = MHD_HTTP_NOT_FOUND,          [ERROR_CONFLICT] = MHD_HTTP_CONFLICT,
        [ERROR_LIMIT] = MHD_HTTP_TOO_MANY_REQUESTS,      [ERROR_SYSTEM] = MHD_HTTP_INTERNAL_SERVER_ERROR,
        [ERROR_NO_ROOM] = MHD_HTTP_INSUFFICIENT_STORAGE,
    };
    return statuses[error->kind];
}

void reply_error(struct request *request)
{
    struct buffer json = {0};
    problem_begin(&json, status_of_error(&request->error), request->error.detail);
    if (request->error.column)
        json_unsigned(&json, "column", request->error.column);
    problem_finish(request, status_of_error(&request->error), &json);
}

/* ---- NDJSON ---- */

static bool has_lines(struct request *request)
{
    if (!request->block) {
        request->block = event_stream_next(request->stream);
        request->block_offset = 0;
    }
    return request->block != NULL;
}

static void look_for_lines(struct watcher *watcher)
{
    struct request *request = CONTAINER_OF(watcher, struct request, watcher);
    if (!has_lines(request)) {
        event_stream_await(request->stream, watcher);
        return;
    }
    watcher_stop(watcher);
    request_resume(request);
}

static ssize_t read_stream(void *context, uint64_t position, char *bytes, size_t room)
{
    (void)position;
    struct request *request = context;
    if (request->phase == REQUEST_ABANDONED)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (!has_lines(request)) {
        if (event_stream_has_ended(request->stream))
            return MHD_CONTENT_READER_END_OF_STREAM;
        watcher_start(&request->watcher, look_for_lines);
        if (!has_lines(request)) {
            event_stream_await(request->stream, &request->watcher);
            request_suspend(request);
            return 0;
        }
        watcher_stop(&request->watcher);
    }
    size_t left = text_block_size(request->block) - request->block_offset, size = MIN(left, room);
    memcpy(bytes, text_block_lines(request->block) + request->block_offset, size);
    request->block_offset += size;
    if (size == left) {
        text_block_release(request->block);
        request->block = NULL;
    }
    return (ssize_t)size;
}

/*
 * A reader may pause for longer than an idle connection may. TCP_USER_TIMEOUT ends one that has stalled, and sees finer
 * progress than the library does. A Unix socket has only the library's timeout, which rests while a stream is quiet.
 */
static void allow_pauses(struct request *request)
{
    const struct sockaddr *peer =
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    unsigned seconds = peer->sa_family == AF_UNIX ? (unsigned)(LIMIT_STALLED_CLIENT / SECOND) : 0;
    MHD_set_connection_option(request->connection, MHD_CONNECTION_OPTION_TIMEOUT, seconds);
    request->has_own_timeout = true;
}

void reply_chunked(struct request *request, const char *media_type, MHD_ContentReaderCallback read)
{
    allow_pauses(request);
    struct MHD_Response *response;
    while (!(response = MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BUFFER_BYTES, read, request, NULL)))
        allocate_draw_on_reserve();
    reply_with(request, MHD_HTTP_OK, media_type, response);
    reply_add_header(request, "X-Accel-Buffering", "no");
}

void reply_stream(struct request *request)
{
    const char *media_type = event_stream_media_type(request->stream);
    if (request->wants_websocket)
        request->phase = REQUEST_UPGRADING;
    else
        reply_chunked(request, media_type ? media_type : MEDIA_NDJSON, read_stream);
}

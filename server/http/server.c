#include "server/http/server.h"

#include "server/agents/listener.h"
#include "server/base/limits.h"
#include "server/base/parse.h"
#include "server/http/access.h"
#include "server/http/linger.h"
#include "server/http/reply.h"
#include "server/http/router.h"
#include "server/http/websocket.h"

/* An upload with no stated length cannot be refused until it ends, so this much more of it is read and dropped. */
#define MAX_DROPPED_BYTES (256 * MIB)

static struct MHD_Daemon *http;
static uv_poll_t *http_poll;
static uv_timer_t *http_timer;
static uv_idle_t *http_idle;
static bool refusing;

/* ---- A request ---- */

static void refuse_large_body(struct request *request)
{
    reply_problem(request, MHD_HTTP_CONTENT_TOO_LARGE, "body: it is larger than this route's limit of %zu bytes",
                  route_body_limit(request->route));
}

/* All that can be decided from the head. It replies only to refuse. */
static void screen(struct request *request, const char *method, const char *path)
{
    const struct route *route = router_find(method, path);
    if (refusing) {
        reply_problem(request, MHD_HTTP_SERVICE_UNAVAILABLE, "the server is shutting down");
        return;
    }
    unsigned flags = route ? route->flags : 0;
    if (!access_check_site(request, flags & ROUTE_PAGE) || !((flags & ROUTE_PUBLIC) || access_check_token(request)) ||
        !router_bind(request, route, method, path) || !websocket_check_request(request))
        return;
    const char *length_text = request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    uint64_t length;
    if (request->wants_websocket && !(flags & ROUTE_STREAM))
        reply_problem(request, MHD_HTTP_BAD_REQUEST, "Upgrade: %s has no WebSocket form", request->route->path);
    else if (length_text && parse_unsigned(length_text, &length) && length > route_body_limit(route))
        refuse_large_body(request);
}

static bool receive(struct request *request, const char *bytes, size_t size)
{
    request->body_bytes += size;
    if (request->body_bytes <= route_body_limit(request->route))
        buffer_append(&request->body, bytes, size);
    return request->body_bytes <= MAX_DROPPED_BYTES;
}

static bool has_body(const struct request *request)
{
    const char *length = request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return (length && strcmp(length, "0") != 0) || request_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING);
}

static enum MHD_Result on_request(void *unused, struct MHD_Connection *connection, const char *path, const char *method,
                                  const char *version, const char *upload, size_t *upload_size, void **context)
{
    (void)unused, (void)version;
    struct request *request = *context;
    if (!request) {
        *context = request = request_create(connection);
        screen(request, method, path);
        /* A reply to this first call closes the connection, so only a refused upload gets one. */
        request->refused_early = request->phase == REQUEST_ANSWERED && has_body(request);
        if (!request->refused_early)
            return MHD_YES;
    } else if (*upload_size > 0) {
        size_t size = *upload_size;
        *upload_size = 0;
        return request->phase == REQUEST_RECEIVING && receive(request, upload, size) ? MHD_YES : MHD_NO;
    }

    if (request->phase == REQUEST_RECEIVING && request->body_bytes > route_body_limit(request->route)) {
        refuse_large_body(request);
    } else if (request->phase == REQUEST_RECEIVING) {
        agent_listener_poll();
        request->route->handle(request);
    }
    if (request->phase == REQUEST_ANSWERED)
        return MHD_queue_response(connection, request->status, request->response);
    if (request->phase == REQUEST_WAITING)
        request_suspend(request);
    else if (request->phase == REQUEST_UPGRADING)
        websocket_take_over(request);
    else
        return MHD_NO;
    return MHD_YES;
}

static void on_completed(void *unused, struct MHD_Connection *connection, void **context,
                         enum MHD_RequestTerminationCode reason)
{
    (void)unused, (void)reason;
    struct request *request = *context;
    if (!request)
        return;
    if (request->refused_early && !refusing)
        linger(request_socket(request));
    if (request->stream)
        MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT,
                                  (unsigned)(LIMIT_IDLE_CONNECTION / SECOND));
    request_destroy(request);
    *context = NULL;
}

/* The router decodes each part of a path by itself, so that a name may hold a slash. */
static size_t leave_escaped(void *unused, struct MHD_Connection *connection, char *text)
{
    (void)unused, (void)connection;
    return strlen(text);
}

/* ---- The loop ---- */

static void run_http(void);

static void on_idle(uv_idle_t *idle)
{
    (void)idle;
    run_http();
}

static void on_timer(uv_timer_t *timer)
{
    (void)timer;
    run_http();
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    (void)poll, (void)status, (void)events;
    run_http();
}

/* An idle handle, since a timer of 0 that keeps being set keeps libuv from polling anything else. */
void http_server_wake(void)
{
    if (http_idle)
        uv_idle_start(http_idle, on_idle);
}

static void run_http(void)
{
    uv_idle_stop(http_idle);
    uv_timer_stop(http_timer);
    MHD_run(http);
    MHD_UNSIGNED_LONG_LONG timeout_ms;
    if (MHD_get_timeout(http, &timeout_ms) == MHD_NO)
        return;
    if (timeout_ms == 0)
        http_server_wake();
    else
        loop_start_timer(http_timer, on_timer, (int64_t)timeout_ms * MILLISECOND);
}

bool http_server_start(int listener, struct error *error)
{
    if (!websocket_open(error))
        return false;
    /* clang-format off */
    http = MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, NULL,
        MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,
        MHD_OPTION_UNESCAPE_CALLBACK, leave_escaped, NULL,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)LIMIT_CONNECTIONS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, LIMIT_CONNECTION_MEMORY,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)(LIMIT_IDLE_CONNECTION / SECOND),
        MHD_OPTION_END);
    /* clang-format on */
    if (!http)
        return fail(error, ERROR_SYSTEM, "cannot start libmicrohttpd");
    http_poll =
        loop_watch_fd(MHD_get_daemon_info(http, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, UV_READABLE, on_ready, NULL);
    http_timer = loop_create_timer(NULL);
    http_idle = allocate(sizeof *http_idle);
    uv_idle_init(loop_get(), http_idle);
    http_server_wake();
    return true;
}

void http_server_refuse_new(void)
{
    refusing = true;
}

/* MHD_stop_daemon aborts while a connection is suspended. */
void http_server_stop(void)
{
    websocket_close();
    loop_discard(http_poll);
    loop_discard(http_timer);
    loop_discard(http_idle);
    http_idle = NULL;
    requests_abandon_all();
    MHD_run(http);
    MHD_stop_daemon(http);
}

#include "server/http/server.h"

#include "server/agents/listener.h"
#include "server/base/acceptor.h"
#include "server/base/limit_table.h"
#include "server/base/linger.h"
#include "server/base/log.h"
#include "server/base/parse.h"
#include "server/http/access.h"
#include "server/http/admission.h"
#include "server/http/connection.h"
#include "server/http/cors.h"
#include "server/http/reply.h"
#include "server/http/request_audit.h"
#include "server/http/roles.h"
#include "server/http/router.h"
#include "server/http/websocket.h"
#include "server/tls/front.h"

/* An upload with no stated length cannot be refused until it ends, so this much more of it is read and dropped. */
#define MAX_DROPPED_BYTES (256 * MIB)

static struct MHD_Daemon *http;
static uv_poll_t *http_poll;
static uv_timer_t *http_timer;
static uv_idle_t *http_idle;
static struct acceptor acceptor; /* unless there is TLS */
static bool refusing;

/* Of the TLS client that is being added. */
static char *arriving_subject;

/* ---- A request ---- */

static void refuse_large_body(struct request *request)
{
    reply_problem(request, MHD_HTTP_CONTENT_TOO_LARGE, "body: it is larger than this route's limit of %zu bytes",
                  route_body_limit(request->route));
}

/* All that can be decided from the head. It replies only to refuse. */
static void screen(struct request *request, const char *method, const char *path)
{
    const struct route *route = request->route = router_find(method, path);
    if (refusing) {
        reply_problem(request, MHD_HTTP_SERVICE_UNAVAILABLE, "the server is shutting down");
        return;
    }
    unsigned flags = route ? route->flags : 0;
    if (!access_check_site(request, flags & ROUTE_PAGE) || cors_answer_preflight(request, method) ||
        !((flags & ROUTE_PUBLIC) || access_check_token(request)) || !router_bind(request, route, method, path) ||
        !role_check_route(request) || !admission_check_head(request) || !websocket_check_request(request))
        return;
    const char *length_text = request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    uint64_t length;
    if (request->wants_websocket && !(flags & ROUTE_STREAM))
        reply_problem(request, MHD_HTTP_BAD_REQUEST, "Upgrade: %s has no WebSocket form", request->route->path);
    else if (length_text && parse_unsigned(length_text, &length) && length > route_body_limit(route))
        refuse_large_body(request);
    else if (request->route->receive)
        request->route->receive(request, NULL, 0);
}

static bool receive(struct request *request, const char *bytes, size_t size)
{
    request->body_bytes += size;
    if (request->route->receive && request->body_bytes <= route_body_limit(request->route)) {
        request->route->receive(request, bytes, size);
        return true;
    }
    if (request->body_bytes <= route_body_limit(request->route))
        admission_keep_body(request, bytes, size);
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
        connection_note_head(request);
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

    connection_note_arrival(request);
    if (request->phase == REQUEST_RECEIVING && request->body_bytes > route_body_limit(request->route)) {
        refuse_large_body(request);
    } else if (request->phase == REQUEST_RECEIVING && admission_check_body(request)) {
        agent_listener_poll();
        request->route->handle(request);
    }
    if (request->phase == REQUEST_ANSWERED || request->phase == REQUEST_UPGRADING)
        request_audit(request);
    if (request->phase == REQUEST_ANSWERED) {
        cors_add_headers(request);
        if (!connection_has_place(request))
            reply_add_general_header(request, MHD_HTTP_HEADER_CONNECTION, "close");
        return MHD_queue_response(connection, request->status, request->response);
    }
    if (request->phase == REQUEST_WAITING || request->phase == REQUEST_WORKING)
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
    request_audit(request);
    if (request->refused_early && !refusing)
        linger(request_socket(request));
    if (request->has_own_timeout)
        MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT,
                                  (unsigned)(LIMIT_IDLE_CONNECTION / SECOND));
    connection_await_next(request);
    request_destroy(request);
    *context = NULL;
}

static void on_connection(void *unused, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode change)
{
    (void)unused;
    if (change == MHD_CONNECTION_NOTIFY_CLOSED) {
        connection_close(*context);
    } else {
        *context = connection_open(connection, arriving_subject);
        arriving_subject = NULL;
    }
}

/* The library closes the socket if it cannot take it. */
static void adopt_client(int socket, const struct sockaddr *peer, socklen_t peer_size, char *subject)
{
    arriving_subject = subject;
    MHD_add_connection(http, socket, peer, peer_size);
    free(arriving_subject);
    arriving_subject = NULL;
    http_server_wake();
}

static void adopt_plain_client(int socket, const struct sockaddr_storage *peer, socklen_t peer_size)
{
    adopt_client(socket, (const struct sockaddr *)peer, peer_size, NULL);
}

static bool has_room(void)
{
    return http_server_connections() < limit_on_connections() + LIMIT_REFUSED_CONNECTIONS;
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

/* Its arguments are left out: they may be parts of a request, and so a token in the wrong place. */
static void on_library_message(void *unused, const char *format, va_list arguments)
{
    (void)unused, (void)arguments;
    log_verbose("libmicrohttpd: %.*s", (int)strcspn(format, "\n"), format);
}

bool http_server_start(const struct http_listener *listener, struct error *error)
{
    if (!websocket_open(error))
        return false;
    /* Once the library has run out of descriptors it accepts nothing until a connection closes, which may be never. */
    unsigned flags = MHD_USE_EPOLL | MHD_USE_ERROR_LOG | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_NO_LISTEN_SOCKET;
    /* clang-format off */
    http = MHD_start_daemon(flags, 0, NULL, NULL, on_request, NULL,
        MHD_OPTION_EXTERNAL_LOGGER, on_library_message, NULL,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, NULL,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,
        MHD_OPTION_UNESCAPE_CALLBACK, leave_escaped, NULL,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)limit_on_connections() + LIMIT_REFUSED_CONNECTIONS,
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
    if (listener->has_tls) {
        tls_front_open(listener->fd, adopt_client);
    } else {
        acceptor = (struct acceptor){.listener = listener->fd, .has_room = has_room, .take = adopt_plain_client};
        acceptor_start(&acceptor);
    }
    http_server_wake();
    return true;
}

bool http_server_is_busy(void)
{
    return requests_open() > 0 || tls_front_is_sending();
}

unsigned http_server_connections(void)
{
    return MHD_get_daemon_info(http, MHD_DAEMON_INFO_CURRENT_CONNECTIONS)->num_connections;
}

void http_server_refuse_new(void)
{
    refusing = true;
}

/* MHD_stop_daemon aborts while a connection is suspended. */
void http_server_stop(void)
{
    websocket_close();
    acceptor_stop(&acceptor);
    tls_front_close();
    loop_discard(http_poll);
    loop_discard(http_timer);
    loop_discard(http_idle);
    http_idle = NULL;
    requests_abandon_all();
    MHD_run(http);
    MHD_stop_daemon(http);
    /* Those that are left wait for their workers. */
    while (requests_open() > 0)
        uv_run(loop_get(), UV_RUN_ONCE);
}

#include "server/http/connection.h"

#include <sys/socket.h>

#include "server/base/limit_table.h"
#include "server/http/reply.h"
#include "server/metrics/server_metrics.h"

/* One that has no place is only kept to be told so, and must not keep others from being told. */
#define TIME_WITHOUT_PLACE (10 * SECOND)

#define REMINDER_PERIOD (10 * MILLISECOND)

struct connection {
    int socket;
    char *subject;
    bool has_place;
    bool had_request;
    bool has_hung_up;
    uv_poll_t *hang_up_poll;
    uv_timer_t *timer;
    int64_t began;             /* CLOCK_MONOTONIC, when the wait for this request did */
    struct request *arriving;  /* once its head is there, and until its body is */
    struct request *suspended; /* now or earlier; the library does not notice when the client of one leaves */
};

static size_t places_taken;

static struct connection *connection_of(const struct request *request)
{
    return MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

/* The library has no way to answer a request that it has not finished reading. */
static void say_too_slow(const struct connection *connection)
{
    AUTO_BUFFER body = {0};
    problem_begin(&body, MHD_HTTP_REQUEST_TIMEOUT,
                  connection->arriving ? "body: it arrives too slowly; send it faster, or raise --request-timeout"
                                       : "the request's head did not arrive within --request-timeout");
    buffer_append_text(&body, "}\n");
    AUTO_FREE char *reply = format_string("HTTP/1.1 408 Request Timeout\r\nConnection: close\r\n"
                                          "Content-Type: " MEDIA_PROBLEM "\r\nContent-Length: %zu\r\n\r\n%s",
                                          body.length, buffer_text(&body));
    send(connection->socket, reply, strlen(reply), MSG_DONTWAIT | MSG_NOSIGNAL);
    refusal_count(REFUSAL_REQUEST_TIME);
    /* A request is counted when it is destroyed, but there is none until its head has come. */
    if (connection->arriving)
        connection->arriving->status = MHD_HTTP_REQUEST_TIMEOUT;
    else
        metrics_count_request(MHD_HTTP_REQUEST_TIMEOUT);
}

/*
 * The library waits for edges and takes a short read for the last, so it misses a hang-up that comes together with
 * bytes. Shutting the reading side makes another edge, and discards nothing.
 */
static void remind_of_hang_up(const struct connection *connection)
{
    shutdown(connection->socket, SHUT_RD);
}

static void check_time(uv_timer_t *timer)
{
    struct connection *connection = timer->data;
    const struct request *request = connection->arriving;
    int64_t now = time_now(CLOCK_MONOTONIC);
    int64_t allowed = connection->has_place ? limits.request_time : MIN(limits.request_time, TIME_WITHOUT_PLACE);
    int64_t earned = request ? (int64_t)(request->body_bytes / LIMIT_BODY_BYTES_A_SECOND) * SECOND : 0;
    /* Then it is the server that is slow, as when an upload waits for the disk. */
    if (request && request->suspended)
        connection->began = now;
    if (now < connection->began + allowed + earned) {
        if (connection->has_hung_up)
            remind_of_hang_up(connection);
        int64_t period = connection->has_hung_up ? REMINDER_PERIOD : allowed;
        loop_start_timer(timer, check_time, MIN(connection->began + allowed + earned - now, period));
        return;
    }
    /* One that is only idle gets no word, which its client could take for the answer to its next request. */
    if (request || !connection->had_request)
        say_too_slow(connection);
    shutdown(connection->socket, SHUT_RDWR);
}

static void on_hang_up(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct connection *connection = poll->data;
    uv_poll_stop(poll);
    connection->has_hung_up = true;
    if (connection->suspended)
        request_abandon(connection->suspended);
    if (uv_is_active((uv_handle_t *)connection->timer))
        check_time(connection->timer);
}

/* A hang-up that has been seen is then seen again, in the loop's next turn. */
static void watch_for_hang_up(struct connection *connection)
{
    if (connection->hang_up_poll && connection->has_hung_up)
        uv_poll_start(connection->hang_up_poll, UV_DISCONNECT, on_hang_up);
}

static void await_request(struct connection *connection)
{
    watch_for_hang_up(connection);
    connection->arriving = connection->suspended = NULL;
    connection->began = time_now(CLOCK_MONOTONIC);
    loop_start_timer(connection->timer, check_time, MIN(limits.request_time, TIME_WITHOUT_PLACE));
}

static bool take_place(struct connection *connection)
{
    if (!connection->has_place && places_taken < limit_on_connections()) {
        connection->has_place = true;
        places_taken++;
    }
    return connection->has_place;
}

struct connection *connection_open(struct MHD_Connection *handle, char *subject)
{
    struct connection *connection = allocate_zeroed(sizeof *connection);
    connection->socket = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    connection->subject = subject;
    connection->timer = loop_create_timer(connection);
    connection->hang_up_poll = loop_watch_fd(connection->socket, UV_DISCONNECT, on_hang_up, connection);
    take_place(connection);
    await_request(connection);
    return connection;
}

void connection_close(struct connection *connection)
{
    places_taken -= connection->has_place;
    loop_discard(connection->timer);
    loop_discard(connection->hang_up_poll);
    free(connection->subject);
    free(connection);
}

const char *connection_subject(const struct request *request)
{
    return connection_of(request)->subject;
}

bool connection_has_place(const struct request *request)
{
    return take_place(connection_of(request));
}

void connection_note_head(struct request *request)
{
    struct connection *connection = connection_of(request);
    connection->arriving = request;
    connection->had_request = true;
}

void connection_note_arrival(const struct request *request)
{
    struct connection *connection = connection_of(request);
    connection->arriving = NULL;
    uv_timer_stop(connection->timer);
}

void connection_await_next(const struct request *request)
{
    await_request(connection_of(request));
}

void connection_note_suspension(struct request *request)
{
    struct connection *connection = connection_of(request);
    /* libwebsockets notices for itself. */
    connection->suspended = request->phase == REQUEST_UPGRADED ? NULL : request;
    watch_for_hang_up(connection);
}

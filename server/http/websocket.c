#include "server/http/websocket.h"

#include <fcntl.h>
#include <libwebsockets.h>

#include "server/base/limits.h"
#include "server/base/log.h"
#include "server/http/reply.h"

#define SUBPROTOCOL "ringside.v1"
#define KEY_LENGTH 24
#define CLOSE_WAIT_SECONDS 2

_Static_assert(LWS_PRE <= TEXT_HEADROOM, "a frame's header must fit before a block's lines");

static struct lws_context *context;
static struct lws_vhost *vhost;

/* The library calls back before it returns the new connection, and clears its user data after the first call. */
static struct request *being_adopted;

static bool list_has(const char *list, const char *word)
{
    for (size_t length = strlen(word); list && *list; list += strcspn(list, ",")) {
        list += strspn(list, ", \t");
        if (strncasecmp(list, word, length) == 0 && strchr(", \t", list[length]))
            return true;
    }
    return false;
}

/* libwebsockets takes a wrong version, and closes without a word on an unknown subprotocol. */
bool websocket_check_request(struct request *request)
{
    if (!list_has(request_header(request, MHD_HTTP_HEADER_UPGRADE), "websocket"))
        return true;
    const char *version = request_header(request, "Sec-WebSocket-Version");
    const char *key = request_header(request, "Sec-WebSocket-Key");
    const char *subprotocols = request_header(request, "Sec-WebSocket-Protocol");
    static const char base64[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";

    if (!version || strcmp(version, "13") != 0) {
        reply_problem(request, MHD_HTTP_UPGRADE_REQUIRED, "Sec-WebSocket-Version: only 13 is spoken");
        reply_add_header(request, "Sec-WebSocket-Version", "13");
    } else if (!key || strlen(key) != KEY_LENGTH || strspn(key, base64) != KEY_LENGTH) {
        reply_problem(request, MHD_HTTP_BAD_REQUEST, "Sec-WebSocket-Key: expected 16 bytes in base64");
    } else if (subprotocols && !list_has(subprotocols, SUBPROTOCOL)) {
        reply_problem(request, MHD_HTTP_BAD_REQUEST, "Sec-WebSocket-Protocol: offer " SUBPROTOCOL ", or none");
    }
    request->wants_websocket = request->phase == REQUEST_RECEIVING;
    return request->wants_websocket;
}

static void look_for_lines(struct watcher *watcher)
{
    struct request *request = CONTAINER_OF(watcher, struct request, watcher);
    request->block = event_stream_next(request->stream);
    if (!request->block) {
        event_stream_await(request->stream, watcher);
        return;
    }
    watcher_stop(watcher);
    lws_callback_on_writable(request->websocket);
}

/* Written by hand: on libuv, some builds of the library drop the connection before they send their own close frame. */
static int begin_closing(struct request *request, struct lws *socket, unsigned status)
{
    if (request->sent_close)
        return 0;
    request->sent_close = true;
    unsigned char frame[] = {[LWS_PRE] = 0x88, 2, (unsigned char)(status >> 8), (unsigned char)status};
    lws_set_timeout(socket, PENDING_TIMEOUT_CLOSE_ACK, CLOSE_WAIT_SECONDS);
    return lws_write(socket, frame + LWS_PRE, 4, LWS_WRITE_HTTP) < 0 ? -1 : 0;
}

/* One message a turn. The library keeps what the socket does not take, and calls again only when that is sent. */
static int send_lines(struct request *request, struct lws *socket)
{
    if (request->got_large_frame)
        return begin_closing(request, socket, LWS_CLOSE_STATUS_MESSAGE_TOO_LARGE);
    struct text_block *block = request->block ? request->block : event_stream_next(request->stream);
    request->block = NULL;
    if (!block && event_stream_has_ended(request->stream))
        return begin_closing(request, socket, LWS_CLOSE_STATUS_NORMAL);
    if (!block) {
        watcher_start(&request->watcher, look_for_lines);
        look_for_lines(&request->watcher);
        return 0;
    }
    watcher_stop(&request->watcher);
    int written = lws_write(socket, (unsigned char *)text_block_lines(block), text_block_size(block), LWS_WRITE_TEXT);
    text_block_release(block);
    lws_callback_on_writable(socket);
    return written < 0 ? -1 : 0;
}

static int on_event(struct lws *socket, enum lws_callback_reasons reason, void *user, void *bytes, size_t size)
{
    (void)user, (void)bytes;
    struct request *request = socket ? lws_get_opaque_user_data(socket) : NULL;
    if (socket && !request && being_adopted) {
        request = being_adopted;
        request->websocket = socket;
        lws_set_opaque_user_data(socket, request);
    }
    if (!request)
        return 0;
    if (reason == LWS_CALLBACK_ESTABLISHED)
        lws_callback_on_writable(socket);
    /* What a client says is dropped as it comes, and none has reason to say much. */
    if (reason == LWS_CALLBACK_RECEIVE && size + lws_remaining_packet_payload(socket) > LIMIT_FRAME_BYTES) {
        request->got_large_frame = true;
        watcher_stop(&request->watcher);
        lws_callback_on_writable(socket);
    }
    /* The client has answered our close frame, and must not get another. */
    if (reason == LWS_CALLBACK_WS_PEER_INITIATED_CLOSE && request->sent_close)
        return -1;
    if (reason == LWS_CALLBACK_CLOSED)
        watcher_stop(&request->watcher);
    if (reason == LWS_CALLBACK_WSI_DESTROY) {
        lws_set_opaque_user_data(socket, NULL);
        request->websocket = NULL;
        request_abandon(request);
    }
    return reason == LWS_CALLBACK_SERVER_WRITEABLE ? send_lines(request, socket) : 0;
}

void websocket_take_over(struct request *request)
{
    bool named = request_header(request, "Sec-WebSocket-Protocol") != NULL;
    AUTO_FREE char *head = format_string(
        "GET / HTTP/1.1\r\nHost: ringside\r\nConnection: Upgrade\r\n"
        "Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\n%s\r\n",
        request_header(request, "Sec-WebSocket-Key"), named ? "Sec-WebSocket-Protocol: " SUBPROTOCOL "\r\n" : "");
    request->phase = REQUEST_UPGRADED;
    request->status = MHD_HTTP_SWITCHING_PROTOCOLS;
    request_suspend(request);

    int copy = fcntl(request_socket(request), F_DUPFD_CLOEXEC, 0);
    being_adopted = request;
    if (copy < 0 || !lws_adopt_socket_vhost_readbuf(vhost, copy, head, strlen(head))) {
        request->websocket = NULL;
        request_abandon(request);
    }
    being_adopted = NULL;
}

/* Its errors are mostly clients that left. */
static void on_library_message(int level, const char *line)
{
    (void)level;
    log_verbose("libwebsockets: %.*s", (int)strcspn(line, "\n"), line);
}

bool websocket_open(struct error *error)
{
    static const struct lws_protocols protocols[] = {
        {.name = SUBPROTOCOL, .callback = on_event, .rx_buffer_size = 4 * KIB, .tx_packet_size = 256 * KIB},
        {0},
    };
    static void *loops[1];
    loops[0] = loop_get();
    lws_set_log_level(LLL_ERR, on_library_message);
    struct lws_context_creation_info info = {
        .port = CONTEXT_PORT_NO_LISTEN_SERVER,
        .protocols = protocols,
        .options =
            LWS_SERVER_OPTION_LIBUV | LWS_SERVER_OPTION_EXPLICIT_VHOSTS | LWS_SERVER_OPTION_UV_NO_SIGSEGV_SIGFPE_SPIN,
        .foreign_loops = loops,
        .pcontext = &context,
        .gid = -1,
        .uid = -1,
    };
    context = lws_create_context(&info);
    vhost = context ? lws_create_vhost(context, &info) : NULL;
    return vhost || fail(error, ERROR_SYSTEM,
                         "cannot start libwebsockets with libuv; on Debian and Ubuntu, install libwebsockets-evlib-uv");
}

/* On a foreign loop, the first call closes the handles and the second frees the rest. */
void websocket_close(void)
{
    for (int call = 0; call < 2 && context; call++) {
        lws_context_destroy(context);
        for (int turn = 0; turn < 4; turn++)
            uv_run(loop_get(), UV_RUN_NOWAIT);
    }
}

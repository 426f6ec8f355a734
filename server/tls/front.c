#include "server/tls/front.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "server/audit/audit.h"
#include "server/base/acceptor.h"
#include "server/base/allocate.h"
#include "server/base/limit_table.h"
#include "server/base/linger.h"
#include "server/base/loop.h"
#include "server/tls/credentials.h"

/* The largest record, so that GnuTLS never holds back bytes of which the socket's poll knows nothing. */
#define RECORD_BYTES (16 * KIB)

/* For one turn of the loop, so that nobody keeps it from the others. */
#define RECORDS_IN_A_TURN 16

/* One direction. It reads only when it is empty, which passes back-pressure on. */
struct flow {
    size_t start, end;
    bool has_ended;
    char bytes[RECORD_BYTES];
};

struct tunnel {
    TAILQ_ENTRY(tunnel) link;
    gnutls_session_t session;
    struct sockaddr_storage peer;
    socklen_t peer_size;
    int outer, inner; /* the client's socket; our end of the pair, which is -1 during the handshake */
    uv_poll_t *outer_poll, *inner_poll;
    uv_timer_t *handshake_timer;
    bool has_spoken;
    struct flow inward, outward;
};

static struct tunnel_list {
    TAILQ_HEAD(, tunnel) tunnels; /* the oldest first */
    size_t count;
} greeting = {TAILQ_HEAD_INITIALIZER(greeting.tunnels), 0}, joined = {TAILQ_HEAD_INITIALIZER(joined.tunnels), 0};

static struct acceptor acceptor;
static tls_adopter *adopt;

static void enter(struct tunnel_list *list, struct tunnel *tunnel)
{
    TAILQ_INSERT_TAIL(&list->tunnels, tunnel, link);
    list->count++;
}

static void leave(struct tunnel_list *list, struct tunnel *tunnel)
{
    TAILQ_REMOVE(&list->tunnels, tunnel, link);
    list->count--;
}

static void destroy(struct tunnel_list *list, struct tunnel *tunnel)
{
    leave(list, tunnel);
    loop_discard(tunnel->outer_poll);
    loop_discard(tunnel->inner_poll);
    loop_discard(tunnel->handshake_timer);
    tls_session_destroy(tunnel->session);
    close(tunnel->outer);
    if (tunnel->inner >= 0)
        close(tunnel->inner);
    free(tunnel);
}

/* So that a client which is still sending gets to read the last of what it was sent. */
static void close_gently(struct tunnel_list *list, struct tunnel *tunnel)
{
    shutdown(tunnel->outer, SHUT_WR);
    if (!tunnel->inward.has_ended)
        linger(tunnel->outer);
    destroy(list, tunnel);
}

static bool must_wait(ssize_t result)
{
    return result == GNUTLS_E_AGAIN || result == GNUTLS_E_INTERRUPTED;
}

/* ---- Carrying bytes ---- */

static bool is_empty(const struct flow *flow)
{
    return flow->start == flow->end;
}

static void fill(struct flow *flow, ssize_t size)
{
    flow->start = 0;
    flow->end = (size_t)MAX(size, 0);
    flow->has_ended = size <= 0;
}

/* False if the client has broken the protocol. A request to renegotiate counts as that. */
static bool carry_inward(struct tunnel *tunnel)
{
    struct flow *flow = &tunnel->inward;
    for (int turn = 0; turn < RECORDS_IN_A_TURN && !flow->has_ended; turn++) {
        if (is_empty(flow)) {
            ssize_t size = gnutls_record_recv(tunnel->session, flow->bytes, sizeof flow->bytes);
            if (must_wait(size))
                break;
            if (size < 0)
                return false;
            fill(flow, size);
            if (flow->has_ended)
                return shutdown(tunnel->inner, SHUT_WR) == 0;
        }
        ssize_t sent = send(tunnel->inner, flow->bytes + flow->start, flow->end - flow->start, MSG_NOSIGNAL);
        if (sent < 0 && errno == EAGAIN)
            break;
        /* What the server no longer wants is dropped, since its reply may still be on the way out. */
        flow->start = sent < 0 ? flow->end : flow->start + (size_t)sent;
    }
    return true;
}

/* False if the client has gone. */
static bool carry_outward(struct tunnel *tunnel)
{
    struct flow *flow = &tunnel->outward;
    for (int turn = 0; turn < RECORDS_IN_A_TURN && !flow->has_ended; turn++) {
        if (is_empty(flow)) {
            ssize_t size = read(tunnel->inner, flow->bytes, sizeof flow->bytes);
            if (size < 0 && errno == EAGAIN)
                break;
            fill(flow, size);
            if (flow->has_ended)
                break;
        }
        ssize_t sent = gnutls_record_send(tunnel->session, flow->bytes + flow->start, flow->end - flow->start);
        if (sent < 0)
            return must_wait(sent);
        flow->start += (size_t)sent;
    }
    return true;
}

static void carry(uv_poll_t *poll, int status, int events);

/* With no events it stops the poll. */
static void await(uv_poll_t *poll, bool to_read, bool to_write)
{
    uv_poll_start(poll, (to_read ? UV_READABLE : 0) | (to_write ? UV_WRITABLE : 0), carry);
}

/* An error on the inner socket only means that the server has closed it, and what it wrote before can still be read. */
static void carry(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct tunnel *tunnel = poll->data;
    struct flow *inward = &tunnel->inward, *outward = &tunnel->outward;
    if ((status < 0 && poll == tunnel->outer_poll) || !carry_inward(tunnel) || !carry_outward(tunnel)) {
        destroy(&joined, tunnel);
    } else if (!outward->has_ended) {
        await(tunnel->outer_poll, is_empty(inward) && !inward->has_ended, !is_empty(outward));
        await(tunnel->inner_poll, is_empty(outward), !is_empty(inward));
    } else if (must_wait(gnutls_bye(tunnel->session, GNUTLS_SHUT_WR))) {
        await(tunnel->outer_poll, false, true);
        await(tunnel->inner_poll, false, false);
    } else {
        close_gently(&joined, tunnel);
    }
}

static void join(struct tunnel *tunnel)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0) {
        destroy(&greeting, tunnel);
        return;
    }
    leave(&greeting, tunnel);
    enter(&joined, tunnel);
    loop_discard(tunnel->handshake_timer);
    tunnel->handshake_timer = NULL;
    tunnel->inner = pair[0];
    tunnel->inner_poll = loop_watch_fd(tunnel->inner, UV_READABLE, carry, tunnel);
    adopt(pair[1], (const void *)&tunnel->peer, tunnel->peer_size, tls_session_subject(tunnel->session));
    carry(tunnel->outer_poll, 0, 0);
}

/* ---- The handshake ---- */

static void refuse(struct tunnel *tunnel, const char *cause)
{
    struct buffer json = {0};
    if (audit_begin_refusal(&json, "connectClient")) {
        audit_add_peer(&json, tunnel->outer, (const void *)&tunnel->peer);
        json_string(&json, "detail", cause);
        audit_finish(&json);
    }
    close_gently(&greeting, tunnel);
}

/* False if the tunnel is gone. A probe that only connects is worth no line, and plain HTTP gets a plain answer. */
static bool check_first_byte(struct tunnel *tunnel)
{
    static const char answer[] = "HTTP/1.1 400 Bad Request\r\nConnection: close\r\n"
                                 "Content-Type: application/problem+json\r\n\r\n"
                                 "{\"type\":\"about:blank\",\"title\":\"Bad Request\",\"status\":400,"
                                 "\"detail\":\"this port speaks TLS; use https://\"}\n";
    char first;
    ssize_t size = recv(tunnel->outer, &first, 1, MSG_PEEK);
    tunnel->has_spoken = size > 0;
    if (size == 0 || (size < 0 && errno != EAGAIN)) {
        destroy(&greeting, tunnel);
        return false;
    }
    if (size < 0 || first < 'A' || first > 'Z')
        return true;
    send(tunnel->outer, answer, sizeof answer - 1, MSG_NOSIGNAL);
    refuse(tunnel, "It spoke plain HTTP.");
    return false;
}

static void shake_hands(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct tunnel *tunnel = poll->data;
    if (!tunnel->has_spoken && !check_first_byte(tunnel))
        return;
    int result = gnutls_handshake(tunnel->session);
    if (result == 0) {
        join(tunnel);
    } else if (must_wait(result)) {
        uv_poll_start(poll, gnutls_record_get_direction(tunnel->session) ? UV_WRITABLE : UV_READABLE, shake_hands);
    } else {
        gnutls_alert_send_appropriate(tunnel->session, result);
        refuse(tunnel, gnutls_strerror(result));
    }
}

static void give_up_handshake(uv_timer_t *timer)
{
    refuse(timer->data, "The handshake took too long.");
}

/* The oldest handshake makes room, so that those who connect and say nothing cannot keep others out. */
static void greet(int socket, const struct sockaddr_storage *peer, socklen_t peer_size)
{
    if (greeting.count == LIMIT_TLS_HANDSHAKES)
        refuse(TAILQ_FIRST(&greeting.tunnels), "There are too many handshakes at once.");
    gnutls_session_t session = tls_session_create(socket);
    if (!session) {
        close(socket);
        return;
    }
    struct tunnel *tunnel = allocate_zeroed(sizeof *tunnel);
    tunnel->session = session;
    tunnel->peer = *peer;
    tunnel->peer_size = peer_size;
    tunnel->outer = socket;
    tunnel->inner = -1;
    tunnel->outer_poll = loop_watch_fd(socket, UV_READABLE, shake_hands, tunnel);
    tunnel->handshake_timer = loop_create_timer(tunnel);
    loop_start_timer(tunnel->handshake_timer, give_up_handshake, LIMIT_TLS_HANDSHAKE);
    enter(&greeting, tunnel);
}

/* ---- The listener ---- */

static bool has_room(void)
{
    return greeting.count + joined.count < limit_on_connections() + LIMIT_REFUSED_CONNECTIONS;
}

void tls_front_open(int socket, tls_adopter *adopter)
{
    adopt = adopter;
    acceptor = (struct acceptor){.listener = socket, .has_room = has_room, .take = greet};
    acceptor_start(&acceptor);
}

bool tls_front_is_sending(void)
{
    const struct tunnel *tunnel;
    TAILQ_FOREACH (tunnel, &joined.tunnels, link) {
        int unread = 0;
        if (!is_empty(&tunnel->outward) || (ioctl(tunnel->inner, FIONREAD, &unread) == 0 && unread > 0))
            return true;
    }
    return false;
}

static void destroy_all(struct tunnel_list *list)
{
    for (struct tunnel *tunnel = TAILQ_FIRST(&list->tunnels), *next; tunnel; tunnel = next) {
        next = TAILQ_NEXT(tunnel, link);
        destroy(list, tunnel);
    }
}

void tls_front_close(void)
{
    acceptor_stop(&acceptor);
    destroy_all(&greeting);
    destroy_all(&joined);
}

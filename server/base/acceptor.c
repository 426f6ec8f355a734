#include "server/base/acceptor.h"

#include <errno.h>
#include <unistd.h>

#include "proto/basics.h"

/* A flood of connections must not keep the loop from those that it has. */
#define ACCEPTS_IN_A_TURN 8

#define ACCEPT_PAUSE (100 * MILLISECOND)

static void on_connection(uv_poll_t *poll, int status, int events);

static void listen_again(uv_timer_t *timer)
{
    const struct acceptor *acceptor = timer->data;
    uv_poll_start(acceptor->poll, UV_READABLE, on_connection);
}

static void on_connection(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    const struct acceptor *acceptor = poll->data;
    for (int turn = 0; turn < ACCEPTS_IN_A_TURN; turn++) {
        struct sockaddr_storage peer;
        socklen_t size = sizeof peer;
        bool has_room = acceptor->has_room();
        int socket = has_room ? accept4(acceptor->listener, (void *)&peer, &size, SOCK_CLOEXEC | SOCK_NONBLOCK) : -1;
        if (socket >= 0) {
            acceptor->take(socket, &peer, size);
            continue;
        }
        /* The connection stays in the queue, and would wake the loop without end. */
        if (!has_room || (errno != EAGAIN && errno != ECONNABORTED)) {
            uv_poll_stop(poll);
            loop_start_timer(acceptor->pause_timer, listen_again, ACCEPT_PAUSE);
        }
        return;
    }
}

void acceptor_start(struct acceptor *acceptor)
{
    acceptor->poll = loop_watch_fd(acceptor->listener, UV_READABLE, on_connection, acceptor);
    acceptor->pause_timer = loop_create_timer(acceptor);
}

void acceptor_stop(struct acceptor *acceptor)
{
    if (!acceptor->pause_timer)
        return;
    loop_discard(acceptor->poll);
    loop_discard(acceptor->pause_timer);
    close(acceptor->listener);
    *acceptor = (struct acceptor){0};
}

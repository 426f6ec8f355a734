/* Takes the connections of a listening socket, and goes on doing so after a lack of descriptors. The loop's thread. */
#ifndef SERVER_BASE_ACCEPTOR_H
#define SERVER_BASE_ACCEPTOR_H

#include <sys/socket.h>

#include "server/base/loop.h"

struct acceptor {
    int listener;
    bool (*has_room)(void); /* while it says no, connections wait in the kernel's queue */
    void (*take)(int socket, const struct sockaddr_storage *peer, socklen_t peer_size);
    uv_poll_t *poll;
    uv_timer_t *pause_timer;
};

/* The first three members are the caller's to fill in. */
void acceptor_start(struct acceptor *acceptor);

/* Closes the socket too. One that was never started is ignored. */
void acceptor_stop(struct acceptor *acceptor);

#endif

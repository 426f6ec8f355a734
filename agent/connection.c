#include "agent/connection.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/host.h"

static struct owned_fd server = {.number = -1};

/* Threads that use the socket with no lock. While there are any, its number must not be freed for the host to reuse. */
static uint32_t borrowers;
static bool lendable;

static bool server_is_trusted(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && (peer.uid == 0 || peer.uid == geteuid());
}

int connection_open(const struct settings *settings)
{
    /* Not blocking, since a stopped server's backlog may be full. */
    int error = owned_fd_adopt(&server, socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (error)
        return error;
    if (connect(server.number, (const void *)&settings->socket, sizeof settings->socket) < 0 ||
        fcntl(server.number, F_SETFL, 0) < 0)
        error = -errno;
    else if (settings->socket_is_default && !server_is_trusted(server.number))
        error = -EPERM;
    if (error)
        owned_fd_close(&server);
    store_ordered(&lendable, !error);
    return error;
}

bool connection_was_taken(void)
{
    return owned_fd_get(&server) < 0;
}

bool connection_is_open(void)
{
    return server.number >= 0;
}

int connection_send(const void *bytes, size_t size, const struct descriptors *descriptors)
{
    int fd = owned_fd_get(&server);
    return fd < 0 ? -EBADF : packet_send(fd, bytes, size, descriptors);
}

size_t connection_unread_bytes(void)
{
    int bytes = 0, fd = owned_fd_get(&server);
    return fd >= 0 && ioctl(fd, TIOCOUTQ, &bytes) == 0 ? (size_t)bytes : 0;
}

void connection_close(void)
{
    store_ordered(&lendable, false);
    int fd = owned_fd_get(&server);
    if (fd >= 0)
        shutdown(fd, SHUT_RDWR);
    /* A borrower that a signal handler jumped out of never returns; then the descriptor is left open for good. */
    for (int attempt = 0; attempt < 1000 && load_ordered(&borrowers) > 0; attempt++)
        futex_wait(&borrowers, 1, 50 * MICROSECOND);
    if (load_ordered(&borrowers) == 0)
        owned_fd_close(&server);
    store_release(&server.number, -1);
}

void connection_forget(void)
{
    lendable = false;
    borrowers = 0;
    owned_fd_close(&server);
}

static int borrow(void)
{
    fetch_add(&borrowers, 1);
    return load_ordered(&lendable) ? owned_fd_get(&server) : -1;
}

/* A blocking receive, not poll(2): it keeps hold of the socket even if the host closes the descriptor. */
ssize_t connection_receive(void *bytes, size_t capacity, struct descriptors *descriptors, int64_t timeout)
{
    int fd = borrow();
    struct timeval time = {timeout / SECOND, timeout % SECOND / MICROSECOND};
    if (fd >= 0 && timeout > 0)
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &time, sizeof time);
    ssize_t size = fd < 0 ? -EBADF : packet_receive(fd, bytes, capacity, descriptors, timeout == 0 ? MSG_DONTWAIT : 0);
    fetch_sub(&borrowers, 1);
    return size;
}

void connection_interrupt(void)
{
    int fd = borrow();
    if (fd >= 0)
        shutdown(fd, SHUT_RD);
    fetch_sub(&borrowers, 1);
}

void connection_ring_doorbell(struct shared_header *header)
{
    if (!exchange(&header->doorbell_armed, 0))
        return;
    PRESERVE_ERRNO;
    int fd = borrow();
    if (fd >= 0)
        packet_send(fd, &(struct message){.type = MESSAGE_DOORBELL}, sizeof(struct message), NULL);
    fetch_sub(&borrowers, 1);
}

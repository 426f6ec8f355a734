#include "agent/connection.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/host.h"

static struct owned_fd server = {.number = -1};

/* Threads that use the socket with no lock. While there are any, its number must not be freed for the host to reuse. */
static uint32_t borrowers;
static bool lendable; /* not until the hello has gone, which no doorbell may overtake */

/*
 * In a setgid program, one with file capabilities, or a setuid one that has changed back, the effective user is the one
 * who ran it, and whose server must not be given its memory and files. So there it goes by the user that it was set to.
 */
static bool is_own_user(uid_t uid)
{
    if (!getauxval(AT_SECURE))
        return uid == geteuid();
    return uid == getauxval(AT_EUID) && uid != getauxval(AT_UID);
}

static bool server_is_trusted(int fd, const struct settings *settings)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == 0 || peer.uid == settings->server_uid || is_own_user(peer.uid));
}

int connection_open(const struct settings *settings)
{
    /* Far cheaper than making a socket, and most processes have no server. */
    struct stat status;
    if (stat(settings->socket.sun_path, &status) < 0)
        return -errno;
    /* Not blocking, since a stopped server's backlog may be full. */
    int error = owned_fd_adopt(&server, socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (error)
        return error;
    if (connect(server.number, (const void *)&settings->socket, sizeof settings->socket) < 0 ||
        fcntl(server.number, F_SETFL, 0) < 0)
        error = -errno;
    else if (settings->checks_server && !server_is_trusted(server.number, settings))
        error = -EPERM;
    if (error)
        owned_fd_close(&server);
    return error;
}

int connection_descriptor(void)
{
    return owned_fd_get(&server);
}

bool connection_is_open(void)
{
    return server.number >= 0;
}

int connection_send(const void *bytes, size_t size, const struct descriptors *descriptors)
{
    int fd = owned_fd_get(&server);
    int error = fd < 0 ? -EBADF : packet_send(fd, bytes, size, descriptors);
    if (!error)
        store_ordered(&lendable, true);
    return error;
}

ssize_t connection_receive(void *bytes, size_t capacity, struct descriptors *descriptors)
{
    ssize_t size = packet_receive(owned_fd_get(&server), bytes, capacity, descriptors, MSG_DONTWAIT);
    for (size_t i = 0; i < descriptors->count; i++)
        descriptors->fds[i] = host_lift_fd(descriptors->fds[i]);
    return size;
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
ssize_t connection_peek(struct message *message, int64_t timeout)
{
    int fd = borrow();
    struct timeval time = {timeout / SECOND, timeout % SECOND / MICROSECOND};
    if (fd >= 0 && timeout > 0)
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &time, sizeof time);
    struct msghdr header = {.msg_iov = &(struct iovec){message, sizeof *message}, .msg_iovlen = 1};
    ssize_t size = syscall(SYS_recvmsg, fd, &header, MSG_PEEK | (timeout == 0 ? MSG_DONTWAIT : 0));
    size = size < 0 ? -errno : size;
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
    if (!load_ordered(&lendable) || !exchange(&header->doorbell_armed, 0))
        return;
    PRESERVE_ERRNO;
    int fd = borrow();
    if (fd >= 0)
        packet_send(fd, &(struct message){.type = MESSAGE_DOORBELL}, sizeof(struct message), NULL);
    fetch_sub(&borrowers, 1);
}

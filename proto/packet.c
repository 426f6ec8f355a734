#include "proto/packet.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

union rights {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(MESSAGE_MAX_DESCRIPTORS * sizeof(int))];
};

int packet_send(int socket, const void *bytes, size_t size, const struct descriptors *descriptors)
{
    struct iovec part = {(void *)bytes, size};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    union rights rights;
    if (descriptors && descriptors->count > 0) {
        size_t length = descriptors->count * sizeof(int);
        memset(&rights, 0, sizeof rights);
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        rights.header.cmsg_len = CMSG_LEN(length);
        memcpy(rights.bytes + CMSG_LEN(0), descriptors->fds, length);
        message.msg_control = &rights;
        message.msg_controllen = CMSG_SPACE(length);
    }
    return syscall(SYS_sendmsg, socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

ssize_t packet_receive(int socket, void *bytes, size_t capacity, struct descriptors *descriptors, int flags)
{
    struct iovec part = {bytes, capacity};
    union rights rights;
    memset(&rights, 0, sizeof rights);
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
    descriptors->count = 0;
    ssize_t size = syscall(SYS_recvmsg, socket, &message, flags | MSG_CMSG_CLOEXEC);
    if (size < 0)
        return -errno;
    if (rights.header.cmsg_level == SOL_SOCKET && rights.header.cmsg_type == SCM_RIGHTS) {
        descriptors->count = (rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(descriptors->fds, rights.bytes + CMSG_LEN(0), descriptors->count * sizeof(int));
    }
    return size;
}

int descriptors_take(struct descriptors *descriptors, size_t index)
{
    if (index >= descriptors->count)
        return -1;
    int fd = descriptors->fds[index];
    descriptors->fds[index] = -1;
    return fd;
}

void descriptors_close(struct descriptors *descriptors)
{
    for (size_t i = 0; i < descriptors->count; i++)
        if (descriptors->fds[i] >= 0)
            syscall(SYS_close, descriptors->fds[i]);
    descriptors->count = 0;
}

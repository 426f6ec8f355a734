/* One control message with its descriptors, to or from a socket. Neither call is a cancellation point. */
#ifndef PROTO_PACKET_H
#define PROTO_PACKET_H

#include <sys/types.h>

#include "proto/control.h"

struct descriptors {
    int fds[MESSAGE_MAX_DESCRIPTORS];
    size_t count;
};

/* Never blocks, never raises SIGPIPE. `descriptors` may be NULL. Returns 0 or a negative errno. */
int packet_send(int socket, const void *bytes, size_t size, const struct descriptors *descriptors);

/* Returns the size, 0 at the end, or a negative errno. The caller closes the descriptors. */
ssize_t packet_receive(int socket, void *bytes, size_t capacity, struct descriptors *descriptors, int flags);

/* Takes a descriptor out of the set; -1 if it is not there. */
int descriptors_take(struct descriptors *descriptors, size_t index);
void descriptors_close(struct descriptors *descriptors);

#endif

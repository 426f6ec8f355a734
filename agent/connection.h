/* The socket to the server. The caller holds the agent's lock, unless a call says otherwise. */
#ifndef AGENT_CONNECTION_H
#define AGENT_CONNECTION_H

#include "agent/settings.h"
#include "proto/packet.h"

/* Never blocks. Returns 0 or a negative errno. */
int connection_open(const struct settings *settings);

/* Whether there should be a socket. */
bool connection_is_open(void);

/* -1 if there is none, or the host has closed it. */
int connection_descriptor(void);

int connection_send(const void *bytes, size_t size, const struct descriptors *descriptors);

/* Never blocks. Returns as packet_receive does. */
ssize_t connection_receive(void *bytes, size_t capacity, struct descriptors *descriptors);

/* How much of the socket's buffer is taken by messages that the server has not read. */
size_t connection_unread_bytes(void);

/* Ends the connection, even if a child of raw fork(2) has a copy of the socket. */
void connection_close(void);

/* In a forked child: closes our copy, and leaves the parent's connection be. */
void connection_forget(void);

#define NO_TIMEOUT (-1)

/*
 * Needs no lock. Waits for a message, and gives its start without taking it. Returns as packet_receive does, and -EBADF
 * once the socket is closed.
 */
ssize_t connection_peek(struct message *message, int64_t timeout);

/* Needs no lock. Makes a blocked peek return as if the server had gone. */
void connection_interrupt(void);

/* Needs no lock, and is safe in a signal handler. Tells a server that has stopped polling to look again. */
void connection_ring_doorbell(struct shared_header *header);

#endif

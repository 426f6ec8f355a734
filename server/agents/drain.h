/*
 * The thread that empties the agents' memory. It polls every millisecond while there is something to read, then arms
 * the doorbells and sleeps. It never waits for a client.
 */
#ifndef SERVER_AGENTS_DRAIN_H
#define SERVER_AGENTS_DRAIN_H

#include "server/base/error.h"

bool drain_start(struct error *error);

/* With no lock held. */
void drain_stop(void);

/* Any thread. */
void drain_wake(void);

/* A doorbell on this socket wakes the thread directly, even while the loop is busy. It ends with the socket. */
void drain_watch_socket(int socket);

#endif

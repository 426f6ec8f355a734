/*
 * The thread that empties the agents' memory. It polls every millisecond while there is something to read, then arms
 * the doorbells and sleeps. It never waits for a client.
 */
#ifndef SERVER_AGENTS_DRAIN_H
#define SERVER_AGENTS_DRAIN_H

#include "server/agents/link.h"

bool drain_start(struct error *error);

/* With no lock held. */
void drain_stop(void);

/* The rest need the state lock. A doorbell on the link's socket wakes the thread, even while the loop is busy. */
void drain_watch(struct link *link);

/* Has the thread look at a link that may be asleep. */
void drain_wake(struct link *link);

/* Before its socket is closed; and before it is freed. */
void drain_forget_socket(const struct link *link);
void drain_forget(struct link *link);

#endif

/*
 * Reporting the native modules to the server: each executable mapping, with a descriptor of its file. A report goes in
 * small steps, so that the agent's lock is never held for a whole one. The last is made when the process exits.
 */
#ifndef AGENT_MODULES_H
#define AGENT_MODULES_H

#include "proto/basics.h"

enum modules_status {
    MODULES_IDLE,
    MODULES_MORE,
    MODULES_NO_ROOM, /* the server has not read what was sent */
};

/* These three go without the agent's lock. */

bool modules_have_work(void);

/* A report's descriptors are in the table of the thread that began it, and any other thread finds no room. */
enum modules_status modules_step(void);

/* For a thread that makes no more steps. A report that it has not finished is wanted anew. */
void modules_stop_stepping(void);

/* The rest need the agent's lock. */

/* There is a new connection, which gets a report. */
void modules_start(void);
void modules_request(uint32_t serial);

/* A report that costs one message, unless the loader has been at work since the last. */
void modules_check(void);

/* Makes the last report at once, as far as the socket has room. */
void modules_finish(void);

#endif

/* The socket that agents connect to. For the loop's thread, holding no lock. */
#ifndef SERVER_AGENTS_LISTENER_H
#define SERVER_AGENTS_LISTENER_H

#include "server/base/error.h"

/* NULL: the default path. Starts the drain thread too. */
bool agent_listener_open(const char *path, struct error *error);

/* Absolute. */
const char *agent_listener_path(void);

/* False once its file has been removed or replaced, as a cleaner of /tmp may do. */
bool agent_listener_is_in_place(void);

/* Takes in the agents that are waiting, so that a request sees every process that has called ringside_start. */
void agent_listener_poll(void);

void agent_listener_close(void);

#endif

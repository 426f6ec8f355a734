/* Whether the server can take one more agent. For the loop's thread, holding the state lock. */
#ifndef SERVER_AGENTS_ROOM_H
#define SERVER_AGENTS_ROOM_H

#include "proto/basics.h"

/* `agents` is how many it has. A refusal is counted and logged. */
bool agent_has_room(size_t agents);

#endif

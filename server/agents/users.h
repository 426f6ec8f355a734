/* Which users' processes may connect to the agents' socket. For the loop's thread. */
#ifndef SERVER_AGENTS_USERS_H
#define SERVER_AGENTS_USERS_H

#include "server/base/allocate.h"
#include "server/base/error.h"

/* Names or uids. With none, all who can reach the socket may connect. The server's own user always may. */
bool agent_users_check(const text_list *users, struct error *error);
void agent_users_configure(const text_list *users);

/* For a connection that has just been accepted. A refusal goes into the audit trail. */
bool agent_users_admit(int socket);

#endif

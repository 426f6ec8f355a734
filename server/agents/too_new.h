/* An agent whose protocol is later than this server's. For the loop's thread, with the state lock. */
#ifndef SERVER_AGENTS_TOO_NEW_H
#define SERVER_AGENTS_TOO_NEW_H

#include "server/processes/process.h"

/* How the error of such a process ends. */
#define TOO_NEW_ADVICE "upgrade the server"

/*
 * Tells the agent which version the server speaks, and lists the process as one that was cut off, so that `ps`,
 * `doctor` and the sessions that would have taken it all say why it is silent.
 */
void too_new_report(int socket, const struct process_identity *identity, uint32_t version);

#endif

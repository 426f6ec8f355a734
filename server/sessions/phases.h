/*
 * How a session goes from starting to stopped. Other folders use the calls that session.h declares for this. For the
 * loop's thread, holding the state lock.
 */
#ifndef SERVER_SESSIONS_PHASES_H
#define SERVER_SESSIONS_PHASES_H

#include "server/sessions/session.h"

/* Once the processes that exist have joined. */
void session_begin(struct session *session);

void session_send_rules(struct session *session);

/* Stops it at once, with no end rundown, and without waiting for its files to close. */
void session_abandon(struct session *session);

#endif

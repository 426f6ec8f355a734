/*
 * A session with an `idle_timeout` is deleted once nobody has named it or read it for that long, so that a client
 * which vanishes does not leave events enabled. For the loop's thread, holding the state lock.
 */
#ifndef SERVER_SESSIONS_LEASE_H
#define SERVER_SESSIONS_LEASE_H

#include "server/sessions/session.h"

void session_renew_lease(struct session *session);

#endif

/* Sessions that are read from files. For the loop's thread, or a command that has none, with the state lock. */
#ifndef SERVER_RECORDINGS_STORED_H
#define SERVER_RECORDINGS_STORED_H

#include "server/sessions/session.h"

/* Lists a stopped session, which takes over the recording. If that is NULL, `error` says why it cannot be read. */
struct session *stored_session_create(struct id id, struct recording *recording, const struct error *error);

/* Removes a deleted session's files on a worker. `session->has_files` is cleared when they are gone. */
void stored_session_remove(struct session *session);

#endif

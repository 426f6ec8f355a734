/* Saving what a session holds now as a recording of its own, while it runs on. For the loop's thread, with the state
 * lock. */
#ifndef SERVER_RECORDINGS_SNAPSHOT_H
#define SERVER_RECORDINGS_SNAPSHOT_H

#include "server/sessions/session.h"

/* On the loop's thread, with the state lock. `snapshot` is the new, stopped session; if it is NULL, `error` says why.
 */
typedef void snapshot_done(void *context, struct session *snapshot, const struct error *error);

/*
 * The snapshot is of this moment, however long it takes to write. `name` may be NULL. Unless this returns false, `done`
 * is called later, once, also when the server is shutting down.
 */
bool snapshot_take(struct session *source, const char *name, snapshot_done *done, void *context, struct error *error);

#endif

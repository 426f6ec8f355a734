/*
 * Makes a profile of the samples in a session, which may be running, stopped or a recording. Opening and closing are
 * for the loop's thread, with the state lock; the turns are for a worker.
 */
#ifndef SERVER_PROFILES_SESSION_PROFILE_H
#define SERVER_PROFILES_SESSION_PROFILE_H

#include "server/profiles/profile.h"
#include "server/sessions/selection.h"

struct session_profile;

/* Takes over the selection. `process` is an id, pid or name, or NULL for all. */
struct session_profile *session_profile_open(struct session *session, struct selection *selection, const char *process);

/* Reads some more. True when all has been read. */
bool session_profile_take_turn(struct session_profile *self);

/* The profile, which the caller then owns. NULL, with an error, if the session never had what was asked for. */
struct profile *session_profile_finish(struct session_profile *self, struct error *error);

void session_profile_close(struct session_profile *self); /* NULL is ignored */

#endif

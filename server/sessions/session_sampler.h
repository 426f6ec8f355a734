/* Samples one process into one session's log. The caller holds the state lock. Each call ignores NULL. */
#ifndef SERVER_SESSIONS_SESSION_SAMPLER_H
#define SERVER_SESSIONS_SESSION_SAMPLER_H

#include "server/sessions/session.h"

struct process;
struct session_sampler;

/* NULL if the session takes no samples. Why a process cannot be sampled goes into the log. */
struct session_sampler *session_sampler_start(struct session *session, struct process *process);

void session_sampler_stop(struct session_sampler *self);

/* Whether it is under way or, once stopped, has delivered everything. */
bool session_sampler_has_answered(const struct session_sampler *self);

/* Puts in the log what was lost, and whether sampling has ended early. A reader may be about to ask for the names. */
void session_sampler_catch_up(struct session_sampler *self);

/* Why the process is not being sampled, as of the last catching up; or NULL. */
const char *session_sampler_failure(const struct session_sampler *self);

void session_sampler_destroy(struct session_sampler *self);

#endif

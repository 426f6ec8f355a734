/*
 * For a source that gives each session a stream of its own, as .NET does, and so knows exactly whose each event and
 * loss is. The caller holds the state lock, and a reference to the session.
 */
#ifndef SERVER_SESSIONS_DIRECT_INTAKE_H
#define SERVER_SESSIONS_DIRECT_INTAKE_H

#include "server/sessions/intake.h"
#include "server/sessions/session.h"

/* Calls `visit` for each session that the process is part of. */
void direct_intake_each_session(struct process *process, void (*visit)(void *context, struct session *session),
                                void *context);

/* `pen` has the event's type, and is used with this session only. */
void direct_intake_event(struct process *process, struct session *session, struct log_pen *pen,
                         const struct intake_event *event);

void direct_intake_loss(struct process *process, struct session *session, uint32_t tid, uint64_t count);

/* An unknown number of events are missing. */
void direct_intake_cut_off(struct process *process, struct session *session);

#endif

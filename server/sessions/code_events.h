/*
 * The provider Ringside-Code. Its events are made here from the server's code map, so a rundown costs the host nothing
 * while the map is in step, and stands at an exact place among the changes. The caller holds the state lock.
 */
#ifndef SERVER_SESSIONS_CODE_EVENTS_H
#define SERVER_SESSIONS_CODE_EVENTS_H

#include "server/sessions/member.h"

enum rundown_phase {
    RUNDOWN_PHASE_START,
    RUNDOWN_PHASE_END,
    RUNDOWN_PHASE_REQUEST,
};

/* The observer of a process's code map; `process` is that process. */
void code_events_observe(void *process, const struct code_event *event);

/* `fresh`: the map could be brought up to date for it. */
void code_events_give_rundown(struct member *member, enum rundown_phase phase, bool fresh);

/*
 * For a snapshot of a running session, whose loads may be long overwritten: gives the rundowns that a stop would, with
 * the phase "request".
 */
void code_events_list_for_snapshot(struct session *session);

#endif

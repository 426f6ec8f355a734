/*
 * Ringside-Code for listeners. A change is noted under the code lock, and the thread that made it calls the listeners
 * back once it has let go.
 */
#ifndef AGENT_CODE_NOTICES_H
#define AGENT_CODE_NOTICES_H

#include "agent/code/table.h"
#include "agent/listeners/delivery.h"
#include "proto/code_events.h"

/* With the code lock. `from` is the old start of a range that has moved. */
void code_notices_add(enum code_operation operation, const struct range *range, uint64_t from);

/* In place of code_unlock, after a change. */
void code_unlock_and_notify(void);

/* With the agent's lock, after a listener's subscriptions have changed. */
void code_notices_refresh(void);

/* With no lock. Unless it was asked for `by_name`, a process that has no heap gives nothing. */
void code_notices_give_rundown(struct hearing newcomer, bool by_name);

#endif

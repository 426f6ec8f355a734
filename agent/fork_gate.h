/*
 * Some locks are not reset by fork: the loader's, and those of a sanitizer. So a fork waits a little for a thread of
 * ours that may hold one. Any thread, without the agent's lock.
 */
#ifndef AGENT_FORK_GATE_H
#define AGENT_FORK_GATE_H

#include <stdbool.h>

/* False while a fork is under way. Otherwise forks wait until some thread calls fork_gate_leave. */
bool fork_gate_enter(void);
void fork_gate_leave(void);

/* Whether this process may be a child of fork, in which one of the host's threads may have held such a lock. */
bool fork_gate_may_be_child(void);

#endif

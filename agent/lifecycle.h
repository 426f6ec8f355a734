/* Setting up, starting, stopping and forking. */
#ifndef AGENT_LIFECYCLE_H
#define AGENT_LIFECYCLE_H

/*
 * A public call that may be the process's first begins with this. Returns 0, -ENOMEM, or -ECHILD in a child of _Fork or
 * clone(2), where a lock may be held by a thread that is not there.
 */
int lifecycle_prepare(void);

#endif

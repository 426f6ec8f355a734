/*
 * The one lock on processes, code maps and sessions, which the loop's thread and the drain thread share. Nothing that
 * can wait for a client or an agent happens under it, and encoding events does not need it.
 */
#ifndef SERVER_BASE_STATE_LOCK_H
#define SERVER_BASE_STATE_LOCK_H

#include "proto/basics.h"

void state_lock(void);
void state_unlock(void);

/* For a thread with long work: lets the other thread have the lock, if it is waiting. */
void state_lock_yield(void);

static inline void state_unlock_on_leaving(const bool *unused)
{
    (void)unused;
    state_unlock();
}

/* Holds the lock until the enclosing block is left. */
#define WITH_STATE_LOCK \
    __attribute__((unused)) CLEANUP(state_unlock_on_leaving) const bool state_is_locked = (state_lock(), true)

#endif

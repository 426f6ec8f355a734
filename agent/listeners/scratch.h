/*
 * Blocks of the calling thread's own, for what is too large for a signal handler's stack and may not come from malloc.
 * A thread's first block maps them all. Safe in a signal handler.
 */
#ifndef AGENT_LISTENERS_SCRATCH_H
#define AGENT_LISTENERS_SCRATCH_H

#include "proto/basics.h"

#define SCRATCH_BYTES (72 * KIB)

/* NULL if there is none. */
void *scratch_take(void);
void scratch_give_back(void *block);

/* Whether that is the start of a block which the thread has taken. */
bool scratch_is_taken(const void *block);

/* As the thread exits, and in a forked child. */
void scratch_give_back_all(void);

#endif

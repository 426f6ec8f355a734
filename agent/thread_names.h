/* Telling the server what threads are called, through the notes of shared_annex.h. */
#ifndef AGENT_THREAD_NAMES_H
#define AGENT_THREAD_NAMES_H

#include "agent/apart.h"

/*
 * A thread notes the kernel's name for it before its first write and again as it exits, so that even one which lives
 * for a moment is known. These two are safe in a signal handler.
 */
void thread_names_introduce_self(void);
void thread_names_update_self(void);

/* With the agent's lock: at each connection; at MESSAGE_NAME_THREADS; in a forked child. */
void thread_names_start(void);
void thread_names_request(uint32_t serial);
void thread_names_continue_in_child(void);

/* For the agent's thread, with no lock: if that was requested, notes the threads that are new or renamed. */
void thread_names_step(struct errand_thread *errands);

#endif

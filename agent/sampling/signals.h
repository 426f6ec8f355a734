/*
 * Sampling by signal: each thread has a timer on its own processor clock, and walks its own stack in the handler. For
 * a sampler's thread.
 */
#ifndef AGENT_SAMPLING_SIGNALS_H
#define AGENT_SAMPLING_SIGNALS_H

#include "agent/sampling/ring.h"
#include "proto/sampling/thread_watch.h"

/* A signal names one of these, which tells it from the host's own. */
extern struct ring signal_rings[SAMPLING_MAX_STREAMS];

/* The handler is installed between these two, for as long as any sampler wants it. They take the agent's lock. */
void signals_begin(void);
void signals_end(void);

/*
 * Installs it again if the host has replaced it. Whatever the host installs goes on getting its own signals. Returns
 * how often that was needed.
 */
uint32_t signals_keep_handler(void);

/* Gives the thread a timer, unless it has one or does not take the signal. */
void signals_arm(struct ring *ring, const struct thread_watch *watch, struct watched_thread *thread);
void signals_disarm(struct watched_thread *thread);

/* Wakes a blocked thread for its stack. False if it does not take the signal. */
bool signals_interrupt(struct ring *ring, const struct thread_watch *watch, const struct watched_thread *thread);

clockid_t signals_thread_clock(uint32_t tid);

/* In a forked child, which has no timers. Needs the agent's lock. */
void signals_forget_in_child(void);

#endif

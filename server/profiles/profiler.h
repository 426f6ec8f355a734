/*
 * Samples a live process into profiles, one after another with no gap, naming stacks as they come so that little is
 * left to do at the end. For the loop's thread, holding the state lock. Progress is announced to the loop.
 */
#ifndef SERVER_PROFILES_PROFILER_H
#define SERVER_PROFILES_PROFILER_H

#include "server/profiles/profile.h"

struct profiler;

/* NULL on error. */
struct profiler *profiler_start(struct process *process, struct profile_options options, struct error *error);

const struct sampler_status *profiler_status(const struct profiler *profiler);

/* Ends the present profile, and begins another. False, doing nothing, while the one before has not been taken. */
bool profiler_cut(struct profiler *profiler);

/* Ends the last profile. */
void profiler_stop(struct profiler *profiler);

/* The next profile that has ended and has all its names, or NULL. The caller owns it. */
struct profile *profiler_take(struct profiler *profiler);

/* Whether the last has been taken. */
bool profiler_is_spent(const struct profiler *profiler);

void profiler_destroy(struct profiler *profiler); /* NULL is ignored */

/* The server is about to end: every profiler stops, and marks its profile. */
void profilers_interrupt(void);

#endif

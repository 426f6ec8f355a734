/* A process as a recording knows it: exited, unlisted, and with nothing but its generated code. */
#ifndef SERVER_RECORDINGS_RECORDED_PROCESS_H
#define SERVER_RECORDINGS_RECORDED_PROCESS_H

#include "server/processes/process.h"
#include "server/recordings/recording.h"

/* On a worker. From `doubt_from` on, unless that is 0, changes to the code may be missing. */
struct process *recorded_process_load(struct recording *recording, struct origin *origin, int64_t doubt_from);

/*
 * Lookups come in series, so the last one is kept. These need the state lock. The first returns NULL if that is not the
 * one; the second takes a reference of its own, and with NULL keeps none.
 */
struct process *recorded_process_find(const struct origin *origin);
void recorded_process_keep(struct process *process);

#endif

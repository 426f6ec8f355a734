/* Bringing a process's code map up to date, by a rundown if need be. The caller holds the state lock. */
#ifndef SERVER_PROCESSES_CODE_REFRESH_H
#define SERVER_PROCESSES_CODE_REFRESH_H

#include "server/processes/process.h"

struct code_refresh {
    uint32_t rundown;   /* once this one has ended, the map holds all that came before the refresh */
    bool needs_rundown; /* else it is enough that no change is missing */
    int64_t began;
};

/* Delivers the changes that are waiting. Asks for a rundown if `insist`, or if a heap has an enumerator. */
struct code_refresh code_refresh_begin(struct process *process, bool insist);

/* Whether the map now holds every change that returned before the refresh began. */
bool code_refresh_succeeded(const struct code_refresh *refresh, const struct process *process);

/* Whether there is no more use in waiting: it has succeeded, the process has exited, or its agent is stuck. */
bool code_refresh_is_over(const struct code_refresh *refresh, const struct process *process);

/* For a feed: changes since `time` were lost, so heal. */
void code_refresh_note_loss(struct process *process, int64_t time);

/* A rundown has ended; `whole` if nothing was lost since it began. */
void code_refresh_note_rundown(struct process *process, uint32_t serial, bool whole, int64_t time);

#endif

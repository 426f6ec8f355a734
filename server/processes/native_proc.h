/* The native modules of a process that has no agent, straight from /proc. The caller holds the state lock. */
#ifndef SERVER_PROCESSES_NATIVE_PROC_H
#define SERVER_PROCESSES_NATIVE_PROC_H

#include <sys/types.h>

#include "server/processes/process.h"

/*
 * For a feed, once, after intake_admit; `pid` is as the server sees it. Reads the modules now, and again whenever a
 * lookup needs them. There is nothing to undo. False if they cannot be read.
 */
bool native_follow_pid(struct process *process, pid_t pid);

/* Reads them again. A feed that polls anyway may call this, so that more is known once the process has exited. */
bool native_read_proc(struct process *process);

#endif

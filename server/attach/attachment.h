/*
 * Reading a process from outside: its perf map, and its .NET diagnostics socket. An attachment is the feed of a process
 * that has no agent, and stands in front of the agent's in a .NET process that has one. For the loop's thread, with the
 * state lock.
 */
#ifndef SERVER_ATTACH_ATTACHMENT_H
#define SERVER_ATTACH_ATTACHMENT_H

#include <sys/types.h>

#include "server/processes/process.h"

/* `pid` is as the server sees it. Returns the process, also if it was attached before; or NULL. */
struct process *attachment_adopt(pid_t pid, bool *is_new, struct error *error);

/* For a process whose agent has just said hello, and has not been answered. */
void attachment_join_agent(struct process *process);

/* After the agents' links are closed. */
void attachments_close(void);

#endif

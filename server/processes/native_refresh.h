/* Bringing a process's native modules up to date, from its agent or from /proc. The caller holds the state lock. */
#ifndef SERVER_PROCESSES_NATIVE_REFRESH_H
#define SERVER_PROCESSES_NATIVE_REFRESH_H

#include "proto/packet.h"
#include "server/processes/process.h"

struct native_refresh {
    uint32_t serial;
    int64_t began; /* CLOCK_MONOTONIC */
};

/* Asks for a report that begins after this call. Requests that overlap share one. */
struct native_refresh native_refresh_begin(struct process *process);

/* Whether there is no more use in waiting. */
bool native_refresh_is_over(const struct native_refresh *refresh, const struct process *process);

/* Whether the modules are known as of the refresh's beginning, or of the process's end. */
bool native_refresh_succeeded(const struct native_refresh *refresh, const struct process *process);

/*
 * For an agent's new connection. `ask` sends MESSAGE_REPORT_MODULES with the serial `native.asked`, and `check` sends
 * MESSAGE_CHECK_MODULES.
 */
void native_follow_agent(struct process *process, bool (*ask)(struct process *process),
                         void (*check)(struct process *process));

#define NATIVE_CHECK_INTERVAL (1 * SECOND)

/*
 * Has `native.latest` brought up to date, which costs little if nothing was loaded or unloaded. It does not ask twice
 * of an agent that is silent, whose socket would fill up.
 */
void native_check(struct process *process);

/* Takes a message from the agent, and its descriptor, if it is part of a report. False if it is malformed. */
bool native_take_message(struct process *process, struct message *message, size_t size,
                         struct descriptors *descriptors);

#endif

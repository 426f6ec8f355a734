/* The agent's control thread: it connects, obeys the server, and connects again. */
#ifndef AGENT_CONTROL_H
#define AGENT_CONTROL_H

#include "agent/settings.h"

struct control;

/*
 * With no lock: starting a thread waits for the loader, whose callbacks may call the agent. The thread does nothing
 * until control_start or control_discard. NULL sets errno.
 */
struct control *control_create(void);
void control_discard(struct control *control);

/* These four need the agent's lock. */
bool control_is_running(void);

/* Tries to connect, and lets the thread run. */
void control_start(struct control *control, const struct settings *given);

/* In a forked child, where the thread is gone: connects as a new process, if the parent was running. */
void control_restart_in_child(void);

/* Disconnects, and returns the thread, or NULL. */
struct control *control_stop(void);

/* With no lock, after control_stop: waits a short while for the thread to end. */
void control_join(struct control *control);

/* With no lock, after control_start: waits for the server's rules, and to be resumed, as long as the settings allow. */
void control_wait_until_ready(void);

#endif

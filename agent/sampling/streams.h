/*
 * The agent's side of a sampler: a thread for as long as it runs, which sets up perf events or timers, follows the
 * host's threads, and samples the blocked ones. The caller holds the agent's lock, unless a call says otherwise.
 */
#ifndef AGENT_SAMPLING_STREAMS_H
#define AGENT_SAMPLING_STREAMS_H

#include "agent/settings.h"
#include "proto/packet.h"

/* Obeys MESSAGE_SAMPLE, and lets go of the lock while its thread starts. The descriptors stay the caller's. */
void streams_start(const struct message *message, size_t size, const struct descriptors *descriptors,
                   const struct settings *settings);

/* They end within a moment. */
void streams_stop_all(void);

/*
 * Without the lock, for the control thread as it ends. A process's last thread runs its exit handlers, and a stream's
 * must not be that one, since it has none of the host's descriptors.
 */
void streams_await_stopped(void);

void streams_forget_in_child(void);

#endif

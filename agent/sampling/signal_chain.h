/*
 * Standing in front of the host's action for the sampling signal, so that the host gets its own signals as it would
 * without us. That holds too if it saves our action, installs another, and later calls ours or puts it back.
 *
 * The signal is SIGURG, because by default it is ignored. A host that puts its signals back to their defaults, as
 * daemons and runtimes do when they start, would die of the next SIGPROF.
 */
#ifndef AGENT_SAMPLING_SIGNAL_CHAIN_H
#define AGENT_SAMPLING_SIGNAL_CHAIN_H

#include <signal.h>
#include <stdbool.h>

#define SAMPLING_SIGNAL SIGURG

/* Runs in the handler. False passes the signal on to the host. */
typedef bool signal_taker(const siginfo_t *info, const void *context);

/* These two need the agent's lock. It stays behind an action for which there is no room left. */
void signal_chain_enter(signal_taker *taker);
void signal_chain_leave(void);

bool signal_chain_is_first(void);

#endif

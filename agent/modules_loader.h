/* What the dynamic loader knows and /proc does not: how often it has loaded and unloaded, and what it never will. */
#ifndef AGENT_MODULES_LOADER_H
#define AGENT_MODULES_LOADER_H

#include "proto/control.h"

/* Takes the loader's lock for a moment, so the caller must not hold the agent's. */
struct loader_counts loader_ask(void);

/* Whether what lies there is known to have been loaded with the program. Takes no lock. */
bool loader_keeps_for_good(uint64_t start, uint64_t end);

#endif

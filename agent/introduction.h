/* What the agent readies and says when it has connected. The caller holds the agent's lock. */
#ifndef AGENT_INTRODUCTION_H
#define AGENT_INTRODUCTION_H

#include "agent/code/rundown.h"
#include "agent/settings.h"

/* From now on servers take the agent for a new process. */
void introduction_choose_instance(void);

/* Opens the shared memory, begins the rundown, and sends a hello with those flags. Returns 0 or a negative errno. */
int introduction_give(const struct settings *settings, struct rundown *rundown, uint32_t flags, uint32_t rules_serial);

#endif

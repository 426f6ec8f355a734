/* FOLDER/jit-PID.dump, kept up to date when RINGSIDE_JITDUMP names a folder. The caller holds the code lock. */
#ifndef AGENT_CODE_LIVE_JITDUMP_H
#define AGENT_CODE_LIVE_JITDUMP_H

#include "agent/code/table.h"

/* With the agent's lock too. False if there is to be no file. */
bool live_jitdump_open(void);

void live_jitdump_update(enum code_operation operation, const struct range *range, struct span before);

#endif

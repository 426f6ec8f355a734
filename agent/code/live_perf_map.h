/* /tmp/perf-PID.map, kept up to date when RINGSIDE_PERFMAP asks for it. The caller holds the code lock. */
#ifndef AGENT_CODE_LIVE_PERF_MAP_H
#define AGENT_CODE_LIVE_PERF_MAP_H

#include "agent/code/table.h"

/* With the agent's lock too. False if there is to be no file. */
bool live_perf_map_open(void);

void live_perf_map_update(enum code_operation operation, const struct range *range, struct span before);

#endif

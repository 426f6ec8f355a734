/* Counting what was dropped, in a table that needs no free chunk. Safe in a signal handler. */
#ifndef AGENT_LOSSES_H
#define AGENT_LOSSES_H

#include <stdint.h>

void losses_count(uint32_t tid, uint16_t type);

#endif

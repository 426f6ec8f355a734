/* Running a heap's enumerator, and unloading what it no longer gives. For the agent's thread, holding no lock. */
#ifndef AGENT_CODE_ENUMERATION_H
#define AGENT_CODE_ENUMERATION_H

#include <stdint.h>

/* Does nothing if the heap is gone or has no enumerator. */
void enumeration_run(uint64_t heap_id);

#endif

/* Reading the host's memory at addresses that may be anything, without a fault. Safe in a signal handler. */
#ifndef AGENT_SAMPLING_OWN_MEMORY_H
#define AGENT_SAMPLING_OWN_MEMORY_H

#include "proto/unwind/memory.h"

/* For `read_block`. */
bool own_memory_read_block(struct unwind_memory *memory, uint64_t address, uint8_t *block);

/* Lets `memory` read the calling thread's stack directly from `sp` up, if `sp` is known to lie in it. */
void own_memory_open_stack(struct unwind_memory *memory, uint64_t sp);

#endif

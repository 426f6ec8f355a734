/* This process's shared memory. It is made at the first connection, and outlives servers. */
#ifndef AGENT_MEMORY_H
#define AGENT_MEMORY_H

#include "proto/shared_memory.h"

/* Each costs address space for good, so a host that keeps closing our descriptors is given up on. */
#define MAX_MEMORIES 64

/* NULL until there is one. Safe in a signal handler; the others need the agent's lock. */
struct shared_memory *memory_current(void);

/*
 * Returns the memfd, or a negative errno. Makes new memory if there is none, or if the host has closed the memfd; then
 * memory_current changes, and the old stays mapped for the writers that are in it.
 */
int memory_open(size_t buffer_bytes);

/* In a forked child: lets go of the parent's memory. If a write is open, its bytes go to private pages instead. */
void memory_forget(bool write_is_open);

#endif

/*
 * The memory that holds PGO counters. Generated code has their addresses built in, so it is never unmapped; when it
 * needs another file behind it, that is mapped at the same place. The caller holds the agent's lock.
 */
#ifndef AGENT_PGO_MEMORY_H
#define AGENT_PGO_MEMORY_H

#include "proto/pgo/memory.h"

/* RINGSIDE_PGO_BUFFER. A start reads it too, so that its hello has the warning of a bad one. */
size_t pgo_memory_size_setting(void);

/*
 * Appends a record with that type, id, hash and count of entries, and gives the place of its counters. The first call
 * makes the memory. Returns 0, -E2BIG, -ENOSPC or -ENOMEM.
 */
int pgo_memory_append(struct pgo_record record, const char *name, const struct ringside_pgo_entry *schema,
                      size_t counter_bytes, void **counters);

/* Passes the memory to the server, if there is any and that has not been done on this connection. */
void pgo_memory_offer(bool is_new_connection);

/* The child gets the counts of the moment before the fork, in memory of its own. */
void pgo_memory_before_fork(void);
void pgo_memory_after_fork(bool in_child);

#endif

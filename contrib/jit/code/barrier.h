/*
 * The write barriers that generated code calls.
 *
 * A copy in a code heap is within reach of a direct call, and has the card table's address built in. But it is outside
 * every ELF file and belongs to no method, so a profiler cannot name it unless it is reported as a helper.
 */
#ifndef JIT_BARRIER_H
#define JIT_BARRIER_H

#include "code/glue.h"

/* Returns where to call the barrier: a copy of it, or with --no-barrier-copy a jump stub to the one in place. */
const void *barrier_install(const struct barrier_code *barrier, const char *name);

#endif

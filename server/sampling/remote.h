/*
 * Unwinding another process's stacks. Tables and native code come from its modules' files, a block at a time, so that
 * no file can crash the server or cost it memory. The rest comes from the process, if the server may read it.
 * For a sampler's own thread.
 */
#ifndef SERVER_SAMPLING_REMOTE_H
#define SERVER_SAMPLING_REMOTE_H

#include "proto/unwind/unwind.h"
#include "server/processes/process.h"

struct remote;

/* These two need the state lock. The second takes over any change to the process's modules. */
struct remote *remote_create(struct process *process);
void remote_refresh(struct remote *remote);

/* CLOCK_MONOTONIC: it knows the modules that were loaded by then. */
int64_t remote_known_until(const struct remote *remote);

void remote_destroy(struct remote *remote);

/*
 * Without the lock. `copy` is the top of the stack as it was; if it is NULL, the thread is blocked.
 * False if the stack is cut short and passes through code of no known module.
 */
bool remote_unwind(struct remote *remote, const struct registers *registers, const void *copy, size_t size,
                   struct stack_writer *stack);

#endif

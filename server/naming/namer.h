/*
 * Naming raw stacks as of their own time, in batches, while more arrive. The caller holds the state lock. Stacks may
 * come from any thread; the loop's thread does the rest.
 */
#ifndef SERVER_NAMING_NAMER_H
#define SERVER_NAMING_NAMER_H

#include "server/sampling/sampler.h"
#include "server/stacks/table.h"

/*
 * Gives the stack a number in `process->origin->stacks`, as for `record_context.stack`; 0 if there is no room. Of the
 * sample it uses the time, the frames and `whole`.
 */
uint32_t stack_intern(struct process *process, const struct sample *sample);

/* Somebody waits for the stacks that were interned up to now. For any thread. */
void stack_intern_hurry(struct process *process);

/* ---- A namer of one's own, for stacks that no record refers to ---- */

struct stack_namer;

/* Stacks are numbered from 1 as they arrive, and are named in that order: here `count` of them, from `first` on. */
typedef void stacks_named(void *context, uint64_t first, const uint32_t *nodes, size_t count);

struct stack_namer *stack_namer_create(struct process *process, struct stack_table *table, stacks_named *named,
                                       void *context);

/* The stack's number, which a recent equal stack may share; 0 if there is no room. */
uint64_t stack_namer_add(struct stack_namer *namer, const struct sample *sample);

/* No more will come. True once all are named, which is announced to the loop. */
bool stack_namer_finish(struct stack_namer *namer);

void stack_namer_destroy(struct stack_namer *namer);

/* ---- For the server's start and end ---- */

void stack_namers_open(void);

/* Settles what is left, at the price of a short wait for the symbolizer. Later stacks get no number. Without the lock.
 */
void stack_namers_close(void);

#endif

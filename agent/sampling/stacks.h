/* Walking the stacks of the host's threads, with the help of its runtimes' walkers. Safe in a signal handler. */
#ifndef AGENT_SAMPLING_STACKS_H
#define AGENT_SAMPLING_STACKS_H

#include "proto/unwind/machine.h"
#include "proto/unwind/stack.h"

/*
 * Takes the stack of the calling thread from those registers on, in at most `capacity` bytes. It is lent until
 * stacks_return, since a thread's own stack may be too small to hold it. `first_pc` is 0, or the return address of the
 * first frame to be given. NULL if there is no memory for the work.
 */
struct stack_writer *stacks_borrow_own(const struct registers *registers, uint64_t first_pc, size_t capacity);
void stacks_return(struct stack_writer *stack);

/* Of another thread, which is blocked. Adds no frame if there is no memory for the work. */
void stacks_walk_other(const struct registers *registers, struct stack_writer *stack);

/* Whether a runtime has a walker, which runs only in this process. */
bool stacks_have_walker(void);

/* In a forked child: the walks of other threads will never end. */
void stacks_continue_in_child(void);

#endif

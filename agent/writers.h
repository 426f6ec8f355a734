/* The threads that write, each with its lanes. All but the last three calls are safe in a signal handler. */
#ifndef AGENT_WRITERS_H
#define AGENT_WRITERS_H

#include "agent/host.h"
#include "agent/lane.h"

#define MAX_WRITERS 32768
#define MAX_DEPTH 4

struct writer {
    struct lane lanes[MAX_DEPTH];
    uint32_t tid;
};

/* The calling thread's writer, where the processor's counter is in use; else NULL. One test guards the fast path. */
extern THREAD_LOCAL struct writer *fast_writer;

/* The calling thread's writer, if it has one. */
struct writer *writer_existing(void);

/* The same, made if need be, with no allocation. NULL if there are too many threads. */
struct writer *writer_for_thread(void);

uint32_t writer_thread_id(void);

/*
 * False before writers_prepare, and in a child of _Fork or clone(2). Such a child ran no fork handler, so it shares its
 * parent's memory and may hold copies of taken locks: the agent does nothing there.
 */
bool writers_usable(void);

bool writers_main_thread_exited(void);

/* Whether the calling thread is between the two ends of a write. */
bool writer_is_busy(void);

/* Once at first, and again in a forked child. Returns 0 or a negative errno. */
int writers_prepare(void);

/* With the agent's lock: seals the chunks of dead threads, and those that the server marked idle. */
void writers_reclaim(void);

/* With the agent's lock, when memory_current has changed. */
void writers_leave_old_memory(void);

#endif

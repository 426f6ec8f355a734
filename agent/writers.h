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
    uint8_t *scratch; /* see listeners/scratch.h; it stays for the next thread */
};

/* The calling thread's writer, where the processor's counter is in use; else NULL. */
extern THREAD_LOCAL struct writer *counting_writer;

/* The same, but NULL too while the thread has a context. One test guards the fast path. */
extern THREAD_LOCAL struct writer *fast_writer;

/* The outermost lane, entered, if it has `bytes` of room. `writer` may be NULL. */
static ALWAYS_INLINE struct lane *writer_enter_with_room(struct writer *writer, size_t bytes)
{
    if (unlikely(!writer || !lane_enter(&writer->lanes[0])))
        return NULL;
    struct lane *lane = &writer->lanes[0];
    if (likely(lane_fits(lane, bytes)))
        return lane;
    lane_leave(lane);
    return NULL;
}

/* The calling thread's writer, if it has one. */
struct writer *writer_existing(void);

/* The same, made if need be, with no allocation. NULL if there are too many threads. */
struct writer *writer_for_thread(void);

uint32_t writer_thread_id(void);

/* The calling thread writes outside its outermost lane. A coarse stamp there could be older, so the next is precise. */
void writer_note_record_elsewhere(void);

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

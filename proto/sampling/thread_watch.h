/*
 * Following a process's threads through /proc, and in wall-clock mode sampling those that are blocked, without waking
 * them. An agent watches its own process; the server watches one that has none. For one thread, which may allocate.
 */
#ifndef PROTO_SAMPLING_THREAD_WATCH_H
#define PROTO_SAMPLING_THREAD_WATCH_H

#include "proto/sampling/wire.h"
#include "proto/unwind/machine.h"
#include "proto/unwind/stack.h"

#define WATCH_MAX_THREADS 32768

/* Threads of these names, other than a main thread, are the agent's own. */
#define AGENT_THREAD_NAME "ringside"
#define SAMPLING_THREAD_NAME "ringside-sample"

struct watched_thread {
    uint32_t tid;
    uint32_t listings; /* that have had it */
    uint64_t activity; /* when its stack was last taken, while blocked; else 0 */
    uint32_t name_hash;
    int timer; /* the owner's; -1 at first */
    bool is_ours;
    bool has_perf_events;
};

struct thread_watch {
    char folder[48]; /* the process's `task` */
    uint32_t pid;
    int64_t period;      /* between rounds; 0 if there are none */
    int64_t list_period; /* at the least */

    /* False if there was no room. */
    bool (*write)(struct thread_watch *watch, const struct sample_record *record, const void *payload);
    /* A number that changes whenever the thread runs; 0 if there is no telling. */
    uint64_t (*activity_of)(struct thread_watch *watch, uint32_t tid);
    void (*walk)(struct thread_watch *watch, const struct registers *registers, struct stack_writer *stack);
    /* These may be NULL. The first has a blocked thread give its own stack, and returns whether it will. */
    bool (*interrupt)(struct thread_watch *watch, struct watched_thread *thread);
    void (*note_listed)(struct thread_watch *watch, struct watched_thread *thread);
    void (*note_gone)(struct thread_watch *watch, struct watched_thread *thread);

    struct watched_thread *threads; /* by tid */
    size_t count;
    int64_t quiet_listings; /* since the last that had a new thread */
    bool missed_some;
    int64_t list_at, round_at, last_round; /* CLOCK_MONOTONIC */
    _Alignas(8) uint8_t stack[STACK_MAX_BYTES];
};

/* Brings `threads` up to date. False if they cannot be listed. */
bool thread_watch_list(struct thread_watch *watch);

/* Does what is due, and returns when to call again. It spaces its work out so as to take little of a processor. */
int64_t thread_watch_step(struct thread_watch *watch);

/* Accounts for the time since the last round, and frees the threads. */
void thread_watch_finish(struct thread_watch *watch);

/* One of a thread's files in /proc, as a string. Returns 0 or a negative errno. */
int thread_watch_read(const struct thread_watch *watch, uint32_t tid, const char *name, char *text, size_t capacity);

#endif

/*
 * Threads with a table of descriptors apart from the host's. A host may close or dup2 any number that it believes to be
 * free. Had the agent just opened that number, it would go on to read, send or close the host's file.
 *
 * The kernel makes such a table as a copy. Until the copies are closed, a file that the host closes keeps its flock,
 * its port and its place in an epoll set. So only one thread leaves the host's table for each connection, and stays.
 *
 * Before Linux 5.9, or where close_range is denied, such a thread shares the host's table after all.
 */
#ifndef AGENT_APART_H
#define AGENT_APART_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct apart_task {
    void (*run)(void *context);
    void *context;
    int kept_fd; /* all that the thread's table holds at first; -1: nothing */
};

/*
 * For the agent's threads, without the agent's lock: starting a thread takes the loader's, and may run a wrapper of the
 * host's. Returns once the thread has its table: 1 if that is its own, 0 if it is the host's, or else a negative errno.
 */
int apart_start(pthread_t *thread, struct apart_task task);

/* Needs the agent's lock. A list of the process's threads that was read under it has at least so many of these. */
uint32_t apart_thread_count(void);
void apart_forget_in_child(void);

/* Works for one other thread, which calls the rest without the agent's lock. All zeros is one that is yet to start. */
struct errand_thread {
    bool exists;
    pthread_t thread;
    uint32_t has_errand; /* a futex */
    void (*run)(void *context);
    void *context;
};

/* Starts it, unless it exists. */
void apart_prepare(struct errand_thread *errands);

/* Runs it to its end, with the socket to the server; on the calling thread if no other can be started. */
void apart_run(struct errand_thread *errands, void (*run)(void *context), void *context);

/* When the connection ends, since the thread has a copy of the socket. */
void apart_dismiss(struct errand_thread *errands);

#endif

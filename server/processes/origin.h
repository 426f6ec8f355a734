/*
 * What a record needs to know of the process that wrote it. Event types hold a reference, so it outlives the process,
 * and a recording brings its own. Any thread may use it.
 */
#ifndef SERVER_PROCESSES_ORIGIN_H
#define SERVER_PROCESSES_ORIGIN_H

#include <pthread.h>

#include "include/ringside.h"
#include "server/base/allocate.h"
#include "server/base/ids.h"
#include "server/base/intern_set.h"
#include "server/stacks/store.h"

/* With its NUL. */
#define THREAD_NAME_BYTES (RINGSIDE_MAX_THREAD_NAME + 1)

struct thread_name {
    uint32_t tid;
    char text[THREAD_NAME_BYTES];
};

struct origin {
    uint32_t references;
    struct id id;
    uint32_t pid;
    char *name;
    char *runtime;
    struct stack_store *stacks; /* what `record_context.stack` refers to */

    pthread_mutex_t lock;
    struct intern_set tids;
    ARRAY_OF(struct thread_name) threads; /* in the order of `tids` */
    uint32_t threads_serial;              /* changes when they do */
};

struct origin *origin_create(struct id id, uint32_t pid, const char *name, const char *runtime);
struct origin *origin_hold(struct origin *origin);
void origin_release(struct origin *origin);

/* A thread keeps its last name. Past LIMIT_THREAD_NAMES, new threads get none. */
void origin_name_thread(struct origin *origin, uint32_t tid, const char *name);

/* The text is empty if the thread has no name. */
struct thread_name origin_thread_name(struct origin *origin, uint32_t tid);

/* All that have names, by tid. The caller frees them. */
struct thread_name *origin_copy_threads(struct origin *origin, size_t *count);

#endif

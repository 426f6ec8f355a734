/*
 * The collections that the server takes from running processes. Each has a thread, which compresses and writes, and a
 * file with no name, which goes with the server. For the loop's thread, with no lock held.
 */
#ifndef SERVER_COLLECTIONS_LIVE_H
#define SERVER_COLLECTIONS_LIVE_H

#include <pthread.h>
#include <sys/queue.h>

#include "server/base/ids.h"
#include "server/collections/collector.h"

struct process;

struct collection_spec {
    struct collector_limits limits;
    int64_t duration; /* 0: none */
};

struct collection_status {
    bool is_stopped;    /* and its file is complete */
    const char *reason; /* why it stops; NULL until then */
    int write_error;
    int64_t stopped_at;
    struct collection_summary summary;
};

struct live_collection {
    TAILQ_ENTRY(live_collection) link;
    struct id id;
    struct id process_id;
    uint32_t pid;
    char *process_name;
    struct collection_spec spec;
    int64_t created_at;
    int file;

    struct process *process; /* held while it may still record */
    bool is_deleted;
    pthread_t thread;
    struct collector *collector; /* the thread's */
    pthread_mutex_t lock;        /* guards `status` */
    pthread_cond_t stop_asked;
    struct collection_status status;
};

TAILQ_HEAD(live_collection_list, live_collection);

/* Files go into that folder; NULL is the default one. */
void live_collections_open(const char *data_dir);
void live_collections_close(void);

/* Oldest first. Skip those that are deleted: their threads have yet to end. */
const struct live_collection_list *live_collections_all(void);

/* These two return NULL on error. A pointer lasts until the caller returns to the loop. */
struct live_collection *live_collection_start(struct process *process, const struct collection_spec *spec,
                                              struct error *error);
struct live_collection *live_collection_find(const char *id, struct error *error);

void live_collection_status(struct live_collection *collection, struct collection_status *status);

/* Neither waits. A change is announced when it has stopped. */
void live_collection_stop(struct live_collection *collection, const char *reason);
void live_collection_delete(struct live_collection *collection);

#endif

/*
 * The far side of the spool: takes compilations out as their processes publish them, and writes them as a collection.
 * For one thread at a time.
 */
#ifndef SERVER_COLLECTIONS_COLLECTOR_H
#define SERVER_COLLECTIONS_COLLECTOR_H

#include "proto/spool.h"
#include "server/base/error.h"
#include "server/base/limits.h"
#include "server/collections/writer.h"

struct collector_limits {
    uint64_t buffer_bytes;
    uint64_t max_contexts; /* for these two, 0 is no limit */
    uint64_t max_bytes;
};

/* A compilation that gave no code. */
struct noted_failure {
    uint64_t context;
    enum outcome outcome;
    char name[128];
    char reason[256];
};

struct collection_summary {
    uint64_t contexts;
    uint64_t outcomes[OUTCOME_COUNT];
    uint64_t dropped;
    uint64_t side_files;
    uint64_t bytes;
    uint32_t processes;
    bool is_full; /* so later compilations are neither stored nor counted */
    int refusal;  /* the errno of a process that could not join, or 0 */
    size_t failure_count;
    struct noted_failure failures[LIMIT_COLLECTION_NOTED_FAILURES];
};

struct collector;

/* Writes to `file`, which stays the caller's. NULL on error. */
struct collector *collector_create(int file, const struct collector_limits *limits, struct error *error);
int collector_spool_fd(const struct collector *collector);

/* Takes what has been published. Returns how long to sleep before the next pass. */
int64_t collector_pass(struct collector *collector);

/* Whether it has reached a limit, or cannot write. It then takes no more. */
bool collector_is_full(const struct collector *collector);
const struct collection_summary *collector_summary(const struct collector *collector);

/*
 * Lets no more compilations begin, waits a while for those in progress, and completes the file. Frees the collector.
 * Returns 0, or the errno of a write.
 */
int collector_finish(struct collector *collector, struct collection_summary *summary);

/* Members of a JSON object. */
void collection_summary_write(struct buffer *json, const struct collection_summary *summary);

#endif

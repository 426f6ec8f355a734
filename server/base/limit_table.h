/* The limits as they are in force: those that options set, every row of limits.h, and how often some were met. */
#ifndef SERVER_BASE_LIMIT_TABLE_H
#define SERVER_BASE_LIMIT_TABLE_H

#include "server/base/limits.h"

/* For the loop's thread. Each begins as its namesake in limits.h. */
struct settable_limits {
    uint64_t processes;
    uint64_t sessions;
    uint64_t connections;
    uint64_t request_rate;
    int64_t request_time;
    int64_t exited_age;
    uint64_t quota;
};

extern struct settable_limits limits;

/* `limits.connections`, or as many as the memory budget could hold if every one of them stalled. */
uint64_t limit_on_connections(void);

struct limit_row {
    const char *group;
    const char *name; /* with no LIMIT_ */
    const char *unit; /* "count", "bytes" or "nanoseconds" */
    uint64_t value;
    bool is_share; /* of the memory budget */
    const char *what;
    const char *beyond;
    const char *option; /* NULL if there is none */
};

void limits_visit(void (*visit)(const struct limit_row *row, void *context), void *context);

enum refusal {
    REFUSAL_MEMORY,
    REFUSAL_PROCESSES,
    REFUSAL_SESSIONS,
    REFUSAL_CONNECTIONS,
    REFUSAL_REQUEST_RATE,
    REFUSAL_REQUEST_TIME,
    REFUSAL_KINDS,
};

/* Any thread. */
void refusal_count(enum refusal refusal);
uint64_t refusal_total(enum refusal refusal);
const char *refusal_name(enum refusal refusal);

#endif

#include "server/base/limit_table.h"

#include <string.h>

#include "proto/atomics.h"

/* A stalled stream holds a block of the log, one of text, and the connection's own memory. */
#define STALLED_CLIENT_BYTES (512 * KIB)

struct settable_limits limits = {
    .processes = LIMIT_PROCESSES,
    .sessions = LIMIT_SESSIONS,
    .connections = LIMIT_CONNECTIONS,
    .request_rate = LIMIT_REQUEST_RATE,
    .request_time = LIMIT_REQUEST_TIME,
    .exited_age = LIMIT_EXITED_AGE,
    .quota = LIMIT_QUOTA,
};

static uint64_t refusals[REFUSAL_KINDS];

uint64_t limit_on_connections(void)
{
    return MIN(limits.connections, memory_share(SIZE_MAX) / (STALLED_CLIENT_BYTES / MEMORY_SHARES));
}

static struct limit_row in_force(struct limit_row row)
{
    const struct limit_row set[] = {
        {.name = "PROCESSES", .option = "max-processes", .value = limits.processes},
        {.name = "SESSIONS", .option = "max-sessions", .value = limits.sessions},
        {.name = "CONNECTIONS", .option = "max-connections", .value = limit_on_connections()},
        {.name = "REQUEST_RATE", .option = "max-request-rate", .value = limits.request_rate},
        {.name = "REQUEST_TIME", .option = "request-timeout", .value = (uint64_t)limits.request_time},
        {.name = "EXITED_AGE", .option = "keep-exited", .value = (uint64_t)limits.exited_age},
        {.name = "QUOTA", .option = "quota", .value = limits.quota},
    };
    for (size_t i = 0; i < COUNT_OF(set); i++) {
        if (strcmp(set[i].name, row.name) == 0) {
            row.option = set[i].option;
            row.value = set[i].value;
        }
    }
    return row;
}

void limits_visit(void (*visit)(const struct limit_row *row, void *context), void *context)
{
    const struct limit_row rows[] = {
#include "server/base/limit_rows.inc"
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct limit_row row = in_force(rows[i]);
        visit(&row, context);
    }
}

void refusal_count(enum refusal refusal)
{
    fetch_add(&refusals[refusal], 1);
}

uint64_t refusal_total(enum refusal refusal)
{
    return load_relaxed(&refusals[refusal]);
}

const char *refusal_name(enum refusal refusal)
{
    static const char *const names[REFUSAL_KINDS] = {"memory",      "processes",    "sessions",
                                                     "connections", "request_rate", "request_time"};
    return names[refusal];
}

/*
 * The cells of counters and gauges. They are in private memory until there is shared memory, and move there while
 * other threads go on counting. The caller holds the agent's lock, unless a call says otherwise.
 */
#ifndef AGENT_COUNTERS_H
#define AGENT_COUNTERS_H

#include "proto/schema.h"
#include "proto/shared_annex.h"

/* False if all are taken. */
bool counters_add_column(enum event_role role, uint16_t *column);

/* An event's `private_cell`. */
static inline uint32_t counters_cell(enum event_role role, uint16_t column)
{
    return (uint32_t)role << 16 | column;
}

void counters_move_to(struct cells *cells);

/* Needs no lock. Whether the calling thread is in the middle of changing a cell. */
bool counters_are_busy(void);

/* A forked child keeps the gauges as they were at the fork, and counts from 0. */
void counters_prepare_fork(void);
void counters_continue_in_child(void);

#endif

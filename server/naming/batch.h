/*
 * Raw stacks on their way to their names. What the code map knows is named on arrival. Any other address is a site,
 * which waits: for a report of modules from after its time, since a library may have been swapped for another; for the
 * symbolizer; and for a runtime that tells of a method only after it has begun to run. The caller holds the state lock.
 */
#ifndef SERVER_NAMING_BATCH_H
#define SERVER_NAMING_BATCH_H

#include "server/naming/locations.h"
#include "server/processes/code_refresh.h"

struct stack_batch {
    struct location_cache *cache;
    struct intern_set sites;
    struct intern_set stacks;
    int64_t opened_at; /* CLOCK_MONOTONIC, as is the next */
    int64_t closed_at;
    int64_t latest_site; /* the time of day of the last frame at one */
    bool needs_modules;
    bool needs_code;
    struct code_refresh refresh;
    struct native_job *job;
    enum {
        BATCH_OPEN,
        BATCH_AWAITS_MAPS,
        BATCH_AWAITS_SYMBOLS,
        BATCH_AWAITS_LATE_CODE,
        BATCH_NAMED
    } phase;
};

enum batch_haste {
    BATCH_AT_LEISURE,
    BATCH_SOON, /* somebody waits */
    BATCH_NOW,  /* it waits for nothing but the symbolizer */
    BATCH_AT_ANY_PRICE,
};

struct stack_batch *stack_batch_create(struct location_cache *cache);
void stack_batch_destroy(struct stack_batch *batch);

/* The stack's index, from 1; equal stacks share one. 0 if the batch or its table is full. Any thread. */
uint32_t stack_batch_add(struct stack_batch *batch, const struct process *process, const struct sample *sample);

/* The first call closes it. True once all is named. For the loop's thread. */
bool stack_batch_advance(struct stack_batch *batch, struct process *process, enum batch_haste haste);

/* Once all is named: the node of that stack, in the table of the batch's cache. */
uint32_t stack_batch_node(const struct stack_batch *batch, uint32_t index);

#endif

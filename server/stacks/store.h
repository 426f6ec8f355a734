/*
 * The stacks of one process by number, as records refer to them. A number is given out when a stack arrives, and has
 * its names a moment later. A live process's store is bounded by forgetting its oldest table. Any thread.
 */
#ifndef SERVER_STACKS_STORE_H
#define SERVER_STACKS_STORE_H

#include "server/stacks/table.h"

struct stack_store;

struct stack_store *stack_store_create(void);
void stack_store_destroy(struct stack_store *store);

/* Whether the stack has its names, or never will. When that changes, it is announced to the loop. */
bool stack_store_is_settled(const struct stack_store *store, uint32_t number);

/* The same, but on any thread except the loop's, which does the naming, it first waits for that. Hold no lock. */
bool stack_store_await(struct stack_store *store, uint32_t number);

/* The stack's table, which the caller releases, and its node there. NULL if it is unsettled or forgotten. */
struct stack_table *stack_store_find(struct stack_store *store, uint32_t number, uint32_t *node);

/* One call, inlined or not. Any string may be NULL. */
struct stack_frame {
    uint64_t address; /* 0 if a runtime named the frame */
    const char *name;
    const char *module;
    const char *file;
    const char *kind;
    const char *tier;
    uint32_t line;
    bool inlined; /* into the next frame */
    bool uncertain;
};

struct stack_frame stack_frame_of(const struct stack_table *table, const struct stack_location *location, size_t line);

/* A stack, copied out for reading. A forgotten one has no frames, and is truncated. */
struct stack {
    ARRAY_OF(struct stack_frame) frames; /* leaf first */
    bool truncated;
    struct stack_table *table;
};

#define AUTO_STACK CLEANUP(stack_close) struct stack

/* Awaits the names. */
struct stack stack_open(struct stack_store *store, uint32_t number);
void stack_close(struct stack *stack);

/* ---- For those who fill it ---- */

/* The numbers up to this one are given out, and are unsettled until stack_store_settle. */
void stack_store_reserve(struct stack_store *store, uint32_t number);
uint32_t stack_store_reserved(const struct stack_store *store);

/* Settles every number up to this one. */
void stack_store_settle(struct stack_store *store, uint32_t number);

/* The table that new stacks belong in, held. With `renew`, a full one is followed by another. */
struct stack_table *stack_store_table(struct stack_store *store, bool renew);

/* Does nothing if that table has been forgotten. */
void stack_store_put(struct stack_store *store, uint32_t number, const struct stack_table *table, uint32_t node);

size_t stack_store_bytes(struct stack_store *store);

#endif

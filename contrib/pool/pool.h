/* A small thread pool that says what it does, as the provider Example-Pool. Any thread may submit work. */
#ifndef POOL_H
#define POOL_H

#include <stdbool.h>

typedef void pool_function(void *argument);

/* NULL if it cannot be made. */
struct pool *pool_create(unsigned threads);

/* The work runs in the activity and under the span that are current now. False if there is no memory. */
bool pool_submit(struct pool *pool, pool_function *function, void *argument);

/* Waits for all the work, and for what that submits in its turn. */
void pool_destroy(struct pool *pool);

#endif

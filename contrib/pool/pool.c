#include "pool.h"

#include <pthread.h>
#include <ringside.h>
#include <stdio.h>
#include <stdlib.h>

#define KEYWORD_WORK 0x1

RINGSIDE_PROVIDER(pool, "Example-Pool");
RINGSIDE_EVENT(pool, pack, 1, VERBOSE, KEYWORD_WORK, (u64, item), (ptr, argument));
RINGSIDE_EVENT(pool, enqueue, 2, VERBOSE, KEYWORD_WORK, (u64, item));
RINGSIDE_EVENT(pool, dequeue, 3, VERBOSE, KEYWORD_WORK, (u64, item), (u32, worker));
RINGSIDE_SPAN(pool, run, 4, INFO, KEYWORD_WORK, (u64, item));
RINGSIDE_COUNTER(pool, completed, 5, INFO, 0);
RINGSIDE_GAUGE(pool, queued, 6, INFO, 0);

#define MAX_THREADS 64

struct item {
    struct item *next;
    uint64_t number;
    pool_function *function;
    void *argument;
    struct ringside_activity activity; /* this is all that it takes for an activity to follow its work */
};

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct item *first, **end;
    uint64_t packed;
    size_t unfinished;
    bool closing;
    unsigned named, thread_count;
    pthread_t threads[MAX_THREADS];
};

/* A listener runs inside a write, and may submit work. So nothing is written while the pool's lock is held. */
bool pool_submit(struct pool *pool, pool_function *function, void *argument)
{
    struct item *item = (struct item *)calloc(1, sizeof *item);
    if (!item)
        return false;
    item->number = __atomic_add_fetch(&pool->packed, 1, __ATOMIC_RELAXED);
    item->function = function;
    item->argument = argument;
    item->activity = ringside_activity_current();
    RINGSIDE_EMIT(pool, pack, item->number, argument);

    /* Before a worker can see it, so that no dequeue comes before its enqueue. */
    RINGSIDE_EMIT(pool, enqueue, item->number);
    RINGSIDE_GAUGE_ADD(pool, queued, 1);
    pthread_mutex_lock(&pool->lock);
    *pool->end = item;
    pool->end = &item->next;
    pool->unfinished++;
    pthread_cond_signal(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
    return true;
}

/* NULL when the pool is closing and all is done. */
static struct item *take(struct pool *pool, bool finished_one)
{
    pthread_mutex_lock(&pool->lock);
    pool->unfinished -= finished_one;
    while (!pool->first && !(pool->closing && pool->unfinished == 0))
        pthread_cond_wait(&pool->changed, &pool->lock);
    struct item *item = pool->first;
    if (!item)
        pthread_cond_broadcast(&pool->changed);
    else if (!(pool->first = item->next))
        pool->end = &pool->first;
    pthread_mutex_unlock(&pool->lock);
    return item;
}

static void run(const struct item *item, unsigned worker)
{
    RINGSIDE_ACTIVITY_SCOPE(item->activity);
    RINGSIDE_GAUGE_ADD(pool, queued, -1);
    RINGSIDE_EMIT(pool, dequeue, item->number, worker);
    RINGSIDE_SPAN_SCOPE(pool, run, item->number);
    item->function(item->argument);
    RINGSIDE_COUNTER_ADD(pool, completed, 1);
}

static void *work(void *owner)
{
    struct pool *pool = (struct pool *)owner;
    unsigned worker = __atomic_add_fetch(&pool->named, 1, __ATOMIC_RELAXED);
    char name[32];
    snprintf(name, sizeof name, "worker-%u", worker);
    ringside_thread_set_name(name);
    for (struct item *item = take(pool, false); item; item = take(pool, true)) {
        run(item, worker);
        free(item);
    }
    return NULL;
}

struct pool *pool_create(unsigned threads)
{
    struct pool *pool = threads > 0 && threads <= MAX_THREADS ? (struct pool *)calloc(1, sizeof *pool) : NULL;
    if (!pool)
        return NULL;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->changed, NULL);
    pool->end = &pool->first;
    for (; pool->thread_count < threads; pool->thread_count++) {
        if (pthread_create(&pool->threads[pool->thread_count], NULL, work, pool) != 0) {
            pool_destroy(pool);
            return NULL;
        }
    }
    return pool;
}

void pool_destroy(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
    for (unsigned i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->changed);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

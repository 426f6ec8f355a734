#include "server/naming/namer.h"

#include "server/base/limits.h"
#include "server/base/loop.h"
#include "server/base/state_lock.h"
#include "server/naming/batch.h"

/* How long a batch stays open. Where the loader keeps no counts, each check of modules reads all the mappings. */
#define BATCH_PERIOD (100 * MILLISECOND)
#define BATCH_PERIOD_WITHOUT_COUNTS (500 * MILLISECOND)
#define POLL_PERIOD (10 * MILLISECOND)
#define IDLE_LIFE (5 * SECOND)
#define CACHE_BYTES (16 * MIB)

struct stack_namer {
    LIST_ENTRY(stack_namer) link;
    struct process *process;
    struct location_cache *cache;
    struct stack_batch *open;
    struct stack_batch *closed;
    uint64_t added; /* the number of the last stack that came, and of the last that has its names */
    uint64_t named;
    uint64_t awaited;
    int64_t active_at;
    stacks_named *tell; /* NULL for the namer of a process's store, which nobody owns */
    void *context;
};

static LIST_HEAD(, stack_namer) namers;
static uv_async_t *work_came; /* NULL once closed */
static struct watcher watcher;

static struct stack_namer *create(struct process *process, struct stack_table *table)
{
    struct stack_namer *namer = allocate(sizeof *namer);
    *namer = (struct stack_namer){.process = process_hold(process), .cache = location_cache_create(table)};
    LIST_INSERT_HEAD(&namers, namer, link);
    return namer;
}

struct stack_namer *stack_namer_create(struct process *process, struct stack_table *table, stacks_named *named,
                                       void *context)
{
    struct stack_namer *namer = create(process, stack_table_hold(table));
    namer->tell = named;
    namer->context = context;
    return namer;
}

void stack_namer_destroy(struct stack_namer *namer)
{
    if (!namer)
        return;
    if (!namer->tell)
        namer->process->stack_namer = NULL;
    LIST_REMOVE(namer, link);
    stack_batch_destroy(namer->open);
    stack_batch_destroy(namer->closed);
    location_cache_release(namer->cache);
    process_release(namer->process);
    free(namer);
}

static void open_batch(struct stack_namer *namer)
{
    struct stack_table *table =
        namer->tell ? stack_table_hold(namer->cache->table) : stack_store_table(namer->process->origin->stacks, true);
    if (table != namer->cache->table || intern_set_bytes(&namer->cache->known) > CACHE_BYTES) {
        location_cache_release(namer->cache);
        namer->cache = location_cache_create(table);
    } else {
        stack_table_release(table);
    }
    namer->open = stack_batch_create(namer->cache);
    uv_async_send(work_came);
}

uint64_t stack_namer_add(struct stack_namer *namer, const struct sample *sample)
{
    if (!work_came)
        return 0;
    if (!namer->open)
        open_batch(namer);
    uint64_t before_batch = namer->added - intern_set_count(&namer->open->stacks);
    uint32_t index = stack_batch_add(namer->open, namer->process, sample);
    namer->added = MAX(namer->added, before_batch + index);
    return index ? before_batch + index : 0;
}

bool stack_namer_finish(struct stack_namer *namer)
{
    if (work_came && namer->awaited != namer->added)
        uv_async_send(work_came);
    namer->awaited = namer->added;
    return namer->named == namer->added;
}

uint32_t stack_intern(struct process *process, const struct sample *sample)
{
    struct stack_store *store = process->origin->stacks;
    if (!work_came || stack_store_reserved(store) == UINT32_MAX)
        return 0;
    if (!process->stack_namer) {
        process->stack_namer = create(process, stack_store_table(store, true));
        process->stack_namer->added = process->stack_namer->named = stack_store_reserved(store);
    }
    uint32_t number = (uint32_t)stack_namer_add(process->stack_namer, sample);
    stack_store_reserve(store, (uint32_t)process->stack_namer->added);
    return number;
}

void stack_intern_hurry(struct process *process)
{
    if (process->stack_namer)
        stack_namer_finish(process->stack_namer);
}

/* ---- On the loop ---- */

static void deliver(struct stack_namer *namer)
{
    struct stack_batch *batch = namer->closed;
    struct stack_store *store = namer->process->origin->stacks;
    uint32_t count = intern_set_count(&batch->stacks);
    AUTO_FREE uint32_t *nodes = allocate((count + 1) * sizeof *nodes);
    /* Nobody else touches a closed batch. */
    state_unlock();
    for (uint32_t i = 0; i < count; i++) {
        nodes[i] = stack_batch_node(batch, i + 1);
        if (!namer->tell)
            stack_store_put(store, (uint32_t)namer->named + 1 + i, batch->cache->table, nodes[i]);
    }
    state_lock();
    if (namer->tell)
        namer->tell(namer->context, namer->named + 1, nodes, count);
    else
        stack_store_settle(store, (uint32_t)namer->named + count);
    namer->named += count;
    namer->closed = NULL;
    namer->active_at = time_now(CLOCK_MONOTONIC);
    stack_batch_destroy(batch);
    loop_announce_change();
}

/* Returns how soon it needs to be advanced again, or INT64_MAX. It may destroy a namer that nobody owns. */
static int64_t advance(struct stack_namer *namer, enum batch_haste least_haste)
{
    for (;;) {
        enum batch_haste haste = MAX(least_haste, namer->named < namer->awaited ? BATCH_SOON : BATCH_AT_LEISURE);
        if (!namer->closed && namer->open) {
            int64_t period = namer->process->native.latest.after.known ? BATCH_PERIOD : BATCH_PERIOD_WITHOUT_COUNTS;
            int64_t left = namer->open->opened_at + period - time_now(CLOCK_MONOTONIC);
            if (left > 0 && haste == BATCH_AT_LEISURE)
                return left;
            namer->closed = namer->open;
            namer->open = NULL;
        }
        if (!namer->closed)
            break;
        if (!stack_batch_advance(namer->closed, namer->process, haste))
            return POLL_PERIOD;
        deliver(namer);
    }
    int64_t life_left = namer->active_at + IDLE_LIFE - time_now(CLOCK_MONOTONIC);
    if (namer->tell || (life_left > 0 && least_haste == BATCH_AT_LEISURE))
        return namer->tell ? INT64_MAX : life_left;
    stack_namer_destroy(namer);
    return INT64_MAX;
}

static int64_t advance_all(enum batch_haste least_haste, bool *any_awaited)
{
    WITH_STATE_LOCK;
    int64_t soonest = INT64_MAX;
    for (struct stack_namer *namer = LIST_FIRST(&namers), *next; namer; namer = next) {
        next = LIST_NEXT(namer, link); /* other threads add only at the head */
        *any_awaited |= namer->named < namer->awaited;
        int64_t delay = advance(namer, least_haste);
        soonest = MIN(soonest, delay);
    }
    return soonest;
}

/* Every event that arrives is a change, so changes are watched only while somebody waits. */
static void look_again(struct watcher *unused)
{
    (void)unused;
    bool any_awaited = false;
    int64_t delay = advance_all(BATCH_AT_LEISURE, &any_awaited);
    if (!any_awaited || delay == INT64_MAX)
        watcher_stop(&watcher);
    else
        watcher_start(&watcher, look_again);
    watcher.changed = look_again;
    if (delay != INT64_MAX)
        watcher_wake_after(&watcher, delay);
}

static void on_work(uv_async_t *handle)
{
    (void)handle;
    look_again(&watcher);
}

void stack_namers_open(void)
{
    work_came = allocate(sizeof *work_came);
    if (uv_async_init(loop_get(), work_came, on_work) != 0)
        out_of_memory();
}

void stack_namers_close(void)
{
    state_lock();
    loop_discard(work_came);
    work_came = NULL;
    state_unlock();
    watcher_stop(&watcher);
    int64_t deadline = time_now(CLOCK_MONOTONIC) + LIMIT_SHUTDOWN_WAIT;
    bool unused = false;
    while (advance_all(time_now(CLOCK_MONOTONIC) < deadline ? BATCH_NOW : BATCH_AT_ANY_PRICE, &unused) != INT64_MAX)
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
}

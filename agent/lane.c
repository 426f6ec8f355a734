#include "agent/lane.h"

#include <sys/mman.h>

#include "agent/bitmap.h"
#include "agent/memory.h"

#define REVOKE_MARK ((uintptr_t)1)

/* A lane that fills a chunk within this time gets a larger one next; a slower lane gets a smaller one. */
#define QUICK_FILL (50 * MILLISECOND)

/* MADV_POPULATE_WRITE, which older C libraries lack. Kernels before 5.14 refuse it, and fault the pages in as usual. */
#define POPULATE_FOR_WRITING 23

static struct chunk *chunk_of(uintptr_t held)
{
    return (struct chunk *)(held & ~REVOKE_MARK);
}

static void seal(uintptr_t held)
{
    if (held)
        store_release(&chunk_of(held)->state, CHUNK_SEALED);
}

void lane_release(struct lane *lane)
{
    store_relaxed(&lane->limit, 0);
    seal(exchange(&lane->held, 0));
}

static void hold(struct lane *lane, const struct shared_memory *memory)
{
    store_ordered(&lane->limit, memory->pools[lane->pool].shape.chunk_bytes);
    store_release(&lane->held, (uintptr_t)lane->chunk);
    /* If the memory was replaced meanwhile, the store above may have undone writers_leave_old_memory. */
    if (memory != memory_current())
        store_relaxed(&lane->limit, 0);
}

static bool claim(struct lane *lane, const struct shared_memory *memory, const struct room_request *request,
                  unsigned pool_index, size_t among)
{
    const struct pool *pool = &memory->pools[pool_index];
    long index = request->bytes <= pool->shape.chunk_bytes ? bitmap_take(pool->taken, among) : -1;
    if (index < 0)
        return false;
    struct chunk *chunk = &pool->chunks[index];
    /* The last writer's bytes came before ours by way of the server. This load tells ThreadSanitizer so. */
    (void)load_acquire(&chunk->state);
    /* At its first use, one system call in place of a page fault in every 128th write. */
    if (pool_index == POOL_LARGE && load_relaxed(&chunk->claim) == 0)
        madvise(pool_chunk_bytes(pool, (size_t)index), pool->shape.chunk_bytes, POPULATE_FOR_WRITING);
    /* The lane's earlier chunks are sealed, so a server that sees this number taken sees them whole. */
    store_relaxed(&chunk->claim, fetch_add(&memory->header->claims, 1));
    store_relaxed(&chunk->tid, request->tid);
    store_relaxed(&chunk->depth, request->depth);
    store_release(&chunk->state, CHUNK_OPEN);

    lane->chunk = chunk;
    lane->bytes = pool_chunk_bytes(pool, (size_t)index);
    lane->header = memory->header;
    lane->pool = pool_index;
    lane->used = 0;
    hold(lane, memory);
    return true;
}

static bool claim_for_events(struct lane *lane, const struct shared_memory *memory, const struct room_request *request,
                             bool filled_last)
{
    int64_t now = time_now(CLOCK_MONOTONIC_COARSE);
    int wanted = POOL_SMALL;
    if (filled_last)
        wanted = (int)lane->pool + (now - lane->claimed_at < QUICK_FILL ? 1 : -1);
    wanted = MIN(MAX(wanted, POOL_SMALL), POOL_LARGE);
    while (wanted < POOL_LARGE && memory->pools[wanted].shape.chunk_bytes < request->bytes)
        wanted++;
    lane->claimed_at = now;

    for (int pool = wanted; pool >= POOL_SMALL; pool--)
        if (claim(lane, memory, request, (unsigned)pool, memory->pools[pool].shape.chunk_count))
            return true;
    /* Half of each larger pool is kept for lanes that have earned it, so that idle threads cannot starve busy ones. */
    for (int pool = wanted + 1; pool <= POOL_LARGE; pool++)
        if (claim(lane, memory, request, (unsigned)pool, memory->pools[pool].shape.chunk_count / 2))
            return true;
    return false;
}

bool lane_make_room(struct lane *lane, const struct room_request *request)
{
    const struct shared_memory *memory = memory_current();
    if (!memory)
        return false;
    uint32_t frees = load_acquire(&memory->header->frees);
    bool same_memory = lane->header == memory->header;
    bool was_refused = lane->refused_bytes != 0 && same_memory;
    if (was_refused && request->bytes >= lane->refused_bytes && frees == lane->refused_at_frees)
        return false;

    uintptr_t held = exchange(&lane->held, 0);
    if (held && same_memory && lane->used + request->bytes <= memory->pools[lane->pool].shape.chunk_bytes) {
        hold(lane, memory);
        return true;
    }
    store_relaxed(&lane->limit, 0);
    seal(held);
    bool claimed = false;
    if (request->for_code)
        claimed = claim(lane, memory, request, POOL_CODE, memory->pools[POOL_CODE].shape.chunk_count);
    else if (!request->defers)
        claimed = claim_for_events(lane, memory, request, held || was_refused);
    lane->header = memory->header;
    lane->refused_bytes = claimed ? 0 : (uint32_t)request->bytes;
    /* One that deferred made no search, so its next call must not be spared one. */
    lane->refused_at_frees = request->defers ? frees - 1 : frees;
    return claimed;
}

bool lane_begin_revoking(struct lane *lane)
{
    uintptr_t held = load_acquire(&lane->held);
    if (!held || !load_relaxed(&chunk_of(held)->idle) || !compare_exchange(&lane->held, &held, held | REVOKE_MARK))
        return false;
    store_ordered(&lane->limit, 0);
    return true;
}

void lane_finish_revoking(struct lane *lane)
{
    uintptr_t held = load_acquire(&lane->held);
    if ((held & REVOKE_MARK) && !load_acquire(&lane->busy) && compare_exchange(&lane->held, &held, 0))
        seal(held);
}

#include "server/agents/chunk_reader.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proto/atomics.h"
#include "server/base/files.h"
#include "server/base/memory.h"

/* A stamp this far ahead is not a write that raced with the pass: the counter was reset, or the stamp is nonsense. */
#define FURTHEST_AHEAD (UINT64_C(1) << 32)

/* The pages that a host writes are the host's. The server pays for page tables, and for those it is first to read. */
static size_t cost_of_mapping(const struct shared_memory *memory)
{
    return memory->size / 512 + 64 * KIB;
}

const char *chunk_reader_open(struct chunk_reader *reader, int memfd, const struct pool_shape shapes[POOL_COUNT],
                              bool with_annex)
{
    *reader = (struct chunk_reader){0};
    size_t size = shared_memory_size(shapes);
    int64_t file_size = files_sealed_size(memfd);
    if (file_size < 0)
        return "its shared memory is not a sealed memfd";
    if (size == 0 || (uint64_t)file_size < size + (with_annex ? sizeof(struct shared_annex) : 0))
        return "its shared memory is not of the size that it states";
    if (shared_memory_map(&reader->memory, memfd, shapes, with_annex) < 0)
        return "its shared memory cannot be mapped";
    memory_charge(cost_of_mapping(&reader->memory));
    for (int pool = 0; pool < POOL_CODE; pool++)
        reader->reviewed[pool] = allocate_zeroed(shapes[pool].chunk_count * sizeof(uint32_t));
    return NULL;
}

void chunk_reader_close(struct chunk_reader *reader)
{
    if (reader->memory.header) {
        memory_refund(cost_of_mapping(&reader->memory));
        shared_memory_unmap(&reader->memory);
    }
    for (int pool = 0; pool < POOL_CODE; pool++)
        free(reader->reviewed[pool]);
    free(reader->unread.items);
    free(reader->lanes.items);
    *reader = (struct chunk_reader){0};
}

/* The first chunk from `index` on that is not free, or the pool's count. */
static size_t next_taken(const struct pool *pool, size_t index)
{
    for (; index < pool->shape.chunk_count; index = index / 64 * 64 + 64) {
        uint64_t bits = load_acquire(&pool->taken[index / 64]) >> index % 64;
        if (bits)
            return MIN(index + (size_t)__builtin_ctzll(bits), pool->shape.chunk_count);
    }
    return pool->shape.chunk_count;
}

/*
 * Reading left a copy of each line in the writer's cache, and a store to such a copy stalls until ours is revoked: no
 * prefetch helps. Storing to the lines takes them from the writer outright, and its next lap only has to fetch them.
 */
static void take_cache_lines(uint8_t *bytes, size_t size)
{
    compiler_fence(); /* the next server must not find them unread */
    for (size_t offset = 0; offset < size; offset += CACHE_LINE)
        store_relaxed(bytes + offset, 0);
}

/* A server that is killed halfway through leaves this one chunk out of use. In the other order two could share it. */
static void free_chunk(const struct shared_memory *memory, const struct unread *unread)
{
    const struct pool *pool = &memory->pools[unread->pool];
    struct chunk *chunk = unread->chunk;
    size_t index = (size_t)(chunk - pool->chunks);
    take_cache_lines(pool_chunk_bytes(pool, index), unread->published);
    store_release(&chunk->state, CHUNK_FREE);
    store_relaxed(&chunk->progress, 0);
    store_relaxed(&chunk->read, 0);
    store_relaxed(&chunk->idle, 0);
    fetch_and(&pool->taken[index / 64], ~(UINT64_C(1) << index % 64));
    fetch_add(&memory->header->frees, 1);
    if (load_ordered(&memory->header->waiters))
        syscall(SYS_futex, &memory->header->frees, FUTEX_WAKE, INT_MAX);
}

static bool note_chunk(struct chunk_reader *reader, unsigned pool_index, size_t index, uint64_t claims, bool last)
{
    const struct pool *pool = &reader->memory.pools[pool_index];
    struct chunk *chunk = &pool->chunks[index];
    /* The state first: if it is sealed, the length that is read after it is the final one. */
    uint32_t state = load_acquire(&chunk->state);
    if (state == CHUNK_FREE)
        return true;
    /* Pairs with the release in lane_publish. */
    uint64_t progress = load_acquire(&chunk->progress);
    struct unread unread = {
        .chunk = chunk,
        .bytes = pool_chunk_bytes(pool, index),
        .read = load_relaxed(&chunk->read),
        .published = (uint32_t)progress,
        .claim = load_relaxed(&chunk->claim),
        .tid = load_relaxed(&chunk->tid),
        .pool = (uint8_t)pool_index,
        .finished = state == CHUNK_SEALED,
    };
    if (state > CHUNK_SEALED || unread.published > pool->shape.chunk_bytes || unread.read > unread.published ||
        (unread.read | unread.published) % 8 != 0)
        return false;
    unread.lane = pool_index == POOL_CODE ? UINT64_MAX : (uint64_t)unread.tid << 32 | load_relaxed(&chunk->depth);
    unread.open_type = unread.finished || last ? (uint16_t)(progress >> PROGRESS_OPEN_SHIFT) : 0;
    /* A later claim may follow a chunk of its lane that this scan has passed, so it waits for the next pass. */
    if (unread.claim < claims && (unread.finished || unread.open_type || unread.read < unread.published))
        ARRAY_APPEND(&reader->unread, unread);
    return unread.claim < load_acquire(&reader->memory.header->claims);
}

static int by_lane_and_claim(const void *left, const void *right)
{
    const struct unread *a = left, *b = right;
    return a->lane != b->lane ? (a->lane < b->lane ? -1 : 1) : (a->claim > b->claim) - (a->claim < b->claim);
}

static bool gather(struct chunk_reader *reader, bool last)
{
    uint64_t claims = load_acquire(&reader->memory.header->claims);
    reader->unread.count = reader->taken_bytes = 0;
    for (unsigned pool_index = 0; pool_index < POOL_COUNT; pool_index++) {
        const struct pool *pool = &reader->memory.pools[pool_index];
        for (size_t index = next_taken(pool, 0); index < pool->shape.chunk_count; index = next_taken(pool, index + 1)) {
            if (!note_chunk(reader, pool_index, index, claims, last))
                return false;
            reader->taken_bytes += pool_index == POOL_CODE ? 0 : pool->shape.chunk_bytes;
        }
    }
    if (reader->unread.count > 1)
        qsort(reader->unread.items, reader->unread.count, sizeof(struct unread), by_lane_and_claim);
    return true;
}

struct merge {
    struct chunk_reader *reader;
    const struct chunk_visitor *visitor;
    uint64_t now;
    bool last;
    bool corrupt;
};

/* Passes over chunks that are read. False when the lane has nothing more for this pass. */
static bool find_next_record(struct merge *merge, struct lane_cursor *lane)
{
    for (; lane->at < lane->end; lane->at++) {
        struct unread *unread = lane->at;
        store_relaxed(&unread->chunk->read, unread->read);
        if (unread->read < unread->published) {
            lane->ticks = load_relaxed((const uint64_t *)(const void *)(unread->bytes + unread->read));
            /* A record from after the scan began may have an elder in another of its thread's lanes, yet unseen. */
            return merge->last || lane->ticks - merge->now - 1 >= FURTHEST_AHEAD;
        }
        if (unread->open_type)
            merge->corrupt |= !merge->visitor->count_loss(merge->visitor->context, unread->open_type, unread->tid, 1);
        if (unread->finished)
            free_chunk(&merge->reader->memory, unread);
    }
    return false;
}

static void sift_down(struct lane_cursor *heap, size_t count, size_t index)
{
    for (size_t child; (child = 2 * index + 1) < count; index = child) {
        child += child + 1 < count && ticks_after(heap[child].ticks, heap[child + 1].ticks);
        if (!ticks_after(heap[index].ticks, heap[child].ticks))
            break;
        struct lane_cursor parent = heap[index];
        heap[index] = heap[child];
        heap[child] = parent;
    }
}

static void build_heap(struct merge *merge)
{
    struct chunk_reader *reader = merge->reader;
    reader->lanes.count = 0;
    for (size_t first = 0, end; first < reader->unread.count; first = end) {
        struct unread *items = reader->unread.items;
        for (end = first + 1; end < reader->unread.count && items[end].lane == items[first].lane;)
            end++;
        struct lane_cursor lane = {.at = &items[first], .end = &items[end]};
        if (find_next_record(merge, &lane))
            ARRAY_APPEND(&reader->lanes, lane);
    }
    for (size_t i = reader->lanes.count / 2; i > 0; i--)
        sift_down(reader->lanes.items, reader->lanes.count, i - 1);
}

static bool merge_lanes(struct merge *merge)
{
    build_heap(merge);
    struct lane_cursor *heap = merge->reader->lanes.items;
    for (size_t count = merge->reader->lanes.count; count > 0 && !merge->corrupt; sift_down(heap, count, 0)) {
        uint64_t until = merge->now;
        for (size_t child = 1; child <= 2 && child < count; child++)
            until = ticks_after(until, heap[child].ticks) ? heap[child].ticks : until;
        merge->corrupt |= !merge->visitor->take_records(merge->visitor->context, heap[0].at, until);
        if (!find_next_record(merge, &heap[0]))
            heap[0] = heap[--count];
    }
    return !merge->corrupt;
}

/* After the chunks are freed, so that a thread's losses stand between its last record before and its first after. */
static bool collect_losses(struct shared_header *header, const struct chunk_visitor *visitor)
{
    bool sound = true;
    for (size_t i = 0; i < LOSS_SLOTS && sound; i++) {
        uint64_t slot = load_ordered(&header->losses[i]) ? exchange(&header->losses[i], 0) : 0;
        sound = !slot || visitor->count_loss(visitor->context, loss_type(slot), loss_tid(slot), slot & LOSS_COUNT_MAX);
    }
    if (!load_ordered(&header->losses_overflowed))
        return sound;
    for (uint32_t type = 0; type < TYPE_LIMIT && sound; type++) {
        uint64_t *counter = &header->losses_by_type[type];
        sound = !load_ordered(counter) || visitor->count_loss(visitor->context, type, 0, exchange(counter, 0));
    }
    return sound;
}

enum chunk_pass chunk_reader_pass(struct chunk_reader *reader, const struct chunk_visitor *visitor, uint64_t now,
                                  bool last)
{
    struct shared_header *header = reader->memory.header;
    if (!gather(reader, last) || !merge_lanes(&(struct merge){reader, visitor, now, last, false}))
        return PASS_CORRUPT;
    /* A writer may have been killed between counting a loss and saying so. */
    bool losses = (load_ordered(&header->losses_pending) && exchange(&header->losses_pending, 0)) || last;
    if (losses && !collect_losses(header, visitor))
        return PASS_CORRUPT;
    return reader->unread.count > 0 || losses ? PASS_READ_SOME : PASS_EMPTY;
}

static bool mark_idle_in_pool(const struct pool *pool, uint32_t *reviewed)
{
    ARRAY_OF(struct chunk *) unmarked = {0};
    size_t idle_count = 0;
    for (size_t index = next_taken(pool, 0); index < pool->shape.chunk_count; index = next_taken(pool, index + 1)) {
        struct chunk *chunk = &pool->chunks[index];
        /* The claim tells a chunk that has stood still from one that was reused up to the same length. */
        uint32_t sign = (uint32_t)load_relaxed(&chunk->progress) + (uint32_t)load_relaxed(&chunk->claim) * 2654435761U;
        bool idle = load_relaxed(&chunk->state) == CHUNK_OPEN && reviewed[index] == sign;
        bool marked = load_relaxed(&chunk->idle);
        reviewed[index] = sign;
        idle_count += idle;
        if (idle && !marked)
            ARRAY_APPEND(&unmarked, chunk);
        else if (marked && !idle)
            store_relaxed(&chunk->idle, 0);
    }
    /* Reclaiming interrupts every running thread of the host, so it waits until it is worth that. */
    bool worthwhile = unmarked.count > 0 && idle_count > pool->shape.chunk_count / 4;
    for (size_t i = 0; worthwhile && i < unmarked.count; i++)
        store_relaxed(&unmarked.items[i]->idle, 1);
    free(unmarked.items);
    return worthwhile;
}

bool chunk_reader_mark_idle(struct chunk_reader *reader)
{
    bool marked = false;
    for (int pool = 0; pool < POOL_CODE; pool++)
        marked |= mark_idle_in_pool(&reader->memory.pools[pool], reader->reviewed[pool]);
    return marked;
}

/*
 * A lane is one writer's run of chunks. Its owner appends with no lock and no atomic read-modify-write.
 *
 * Another thread may take an idle lane's chunk away, at no cost to the owner's fast path:
 *
 *   owner                          revoker
 *   busy = 1                       mark `held`; limit = 0
 *   (compiler fence)               membarrier(2)
 *   if it fits in `limit`, write   if not busy, and `held` is still marked: seal the chunk
 *
 * The barrier makes the owner see the zero limit, or the revoker see `busy`. An owner that finds no room takes `held`
 * atomically, which cancels the mark, so exactly one of the two ends up with the chunk. The whole argument is
 * in docs/memory-ordering.md, and tests/model/handover.pml must follow any change to it.
 */
#ifndef AGENT_LANE_H
#define AGENT_LANE_H

#include <string.h>

#include "agent/connection.h"
#include "proto/atomics.h"
#include "proto/processor.h"
#include "proto/shared_memory.h"

/* The lines ahead were last read by the server's core. Asking for them early hides the trip. */
#define PREFETCH_BYTES 512

/* All zeros is a lane with no chunk. It lives in private memory, where no server can change it. */
struct lane {
    _Alignas(CACHE_LINE) uint32_t busy; /* a write is open */
    uint32_t limit;                     /* the chunk's size; 0 sends the owner to lane_make_room */
    uint32_t used;
    uint32_t pool;
    uint8_t *bytes;
    struct chunk *chunk;
    struct shared_header *header;
    uint64_t latest;   /* the last reading of the counter that stamped a record here */
    void *reservation; /* the payload that ringside_reserve gave out */
    uintptr_t held;    /* `chunk`, while the lane has it; the low bit is the revoker's mark */
    int64_t claimed_at;
    /* The last search that failed, which need not be repeated until the server frees something. */
    uint32_t refused_bytes;
    uint32_t refused_at_frees;
};

struct room_request {
    size_t bytes;
    uint32_t tid;
    uint32_t depth;
    bool for_code;
    bool defers; /* others are waiting: a full chunk is given up, but no new one taken */
};

/* For the owner, while busy: gets a chunk with that much room. Never blocks. Safe in a signal handler. */
bool lane_make_room(struct lane *lane, const struct room_request *request);

/* Seals the chunk, if there is one. For the owner, or for anyone once the owner is dead. */
void lane_release(struct lane *lane);

/* For the one revoker: the steps before and after the barrier. The first is false if the server wants no such thing. */
bool lane_begin_revoking(struct lane *lane);
void lane_finish_revoking(struct lane *lane);

static inline bool lane_fits(const struct lane *lane, size_t bytes)
{
    return lane->used + (uint32_t)bytes <= load_relaxed(&lane->limit);
}

/* Begins a write, unless one is open. A signal handler between the test and the store leaves the lane as it was. */
static ALWAYS_INLINE bool lane_enter(struct lane *lane)
{
    if (unlikely(load_relaxed(&lane->busy)))
        return false;
    store_relaxed(&lane->busy, 1);
    compiler_fence();
    return true;
}

/* Ends a write that appended nothing. */
static ALWAYS_INLINE void lane_leave(struct lane *lane)
{
    store_release(&lane->busy, 0);
}

/* A stamp for the next record. */
static ALWAYS_INLINE uint64_t lane_stamp(struct lane *lane)
{
    return lane->latest = processor_counter();
}

/* The same by the coarse clock, if the server keeps that going. It is never before the lane's last stamp. */
static ALWAYS_INLINE uint64_t lane_stamp_coarsely(struct lane *lane)
{
    struct shared_header *header = lane->header; /* may be NULL as `chunk` may, in lane_finish */
    uint64_t ticks = likely(header) ? load_relaxed(&header->coarse_ticks) : 0;
    return likely(ticks) ? MAX(ticks, lane->latest) : lane_stamp(lane);
}

/* The caller fills in the stamp, the payload, and the parts that the flags promise. */
static ALWAYS_INLINE struct record *lane_append_flagged(struct lane *lane, uint16_t type, uint16_t flags, size_t size,
                                                        size_t parts_bytes)
{
    uint32_t used = lane->used;
    struct record *record = (void *)(lane->bytes + used);
    processor_prefetch_for_write((const uint8_t *)record + PREFETCH_BYTES);
    lane->used = used + (uint32_t)(record_bytes(size) + parts_bytes);
    /* The size, the type and the flags, in one store. */
    store_relaxed((uint64_t *)(void *)record + 1, (uint64_t)flags << 48 | (uint64_t)type << 32 | size);
    return record;
}

static ALWAYS_INLINE struct record *lane_append(struct lane *lane, uint16_t type, size_t size)
{
    return lane_append_flagged(lane, type, 0, size, 0);
}

static inline uint32_t lane_reservation_offset(const struct lane *lane)
{
    return (uint32_t)((uint8_t *)lane->reservation - sizeof(struct record) - lane->bytes);
}

/* Makes the last record a reservation. If the thread dies before it commits, the server counts the event as lost. */
static ALWAYS_INLINE void lane_hold_open(struct lane *lane, void *payload, uint16_t type)
{
    lane->reservation = payload;
    store_release(&lane->chunk->progress, (uint64_t)type << PROGRESS_OPEN_SHIFT | lane_reservation_offset(lane));
}

/* Ends a write. */
static inline void lane_publish(struct lane *lane, struct chunk *chunk, struct shared_header *header, uint32_t used)
{
    /* Pairs with the acquire in the server's chunk reader: it never sees a length before its bytes. */
    store_release(&chunk->progress, used);
    /* Pairs with the acquire in lane_finish_revoking: a chunk is sealed only after its last length. */
    store_release(&lane->busy, 0);
    /* After publishing, so that a writer which sleeps halfway through cannot slip past a server that dozes off. */
    compiler_fence();
    if (unlikely(load_relaxed(&header->doorbell_armed)))
        connection_ring_doorbell(header);
}

/* The same, for a thread's own lane. */
static ALWAYS_INLINE void lane_finish(struct lane *lane)
{
    struct chunk *chunk = lane->chunk;
    /* NULL in the child, if a signal handler forked in the middle of this write. */
    if (likely(chunk))
        lane_publish(lane, chunk, lane->header, lane->used);
}

#endif

/*
 * The memory that an agent shares with the server: one sealed memfd. This header is its specification.
 *
 *   struct shared_header | for each pool: its bitmap, its struct chunk array, its chunks' bytes | struct shared_annex
 *
 * A chunk has one writer at a time, and goes round:
 *
 *   FREE ---(a writer sets its bit, takes a claim number)--> OPEN ---(the agent)--> SEALED
 *     ^------------------------(the server has read it all, and clears its bit)-------'
 *
 * The server reads OPEN chunks too, up to what is published, so a killed process loses nothing. Neither side trusts
 * the other: the server bounds all that it reads, and the agent keeps its own positions in private memory.
 *
 * Released agents stay supported: a change to this layout needs a new PROTOCOL_VERSION.
 */
#ifndef PROTO_SHARED_MEMORY_H
#define PROTO_SHARED_MEMORY_H

#include "proto/shared_annex.h"

/* Event types are numbered by the agent. The first few have fixed meanings. */
enum {
    TYPE_CODE_CHANGE = 1, /* a struct code_change */
    TYPE_NO_SCHEMA = 2,   /* an event whose description could not be stored */
    TYPE_FIRST_SCHEMA = 16,
    TYPE_LIMIT = 16384,
};

/* Records stand one after another in a chunk, each followed by its payload and padded to 8 bytes. */
struct record {
    uint64_t ticks;
    uint32_t size; /* of the payload */
    uint16_t type;
    uint16_t flags; /* see record_parts.h */
};

static inline size_t record_bytes(size_t payload_size)
{
    return sizeof(struct record) + ROUND_UP(payload_size, 8);
}

enum chunk_state {
    CHUNK_FREE = 0,
    CHUNK_OPEN = 1,
    CHUNK_SEALED = 2,
};

struct chunk {
    /* Written by the agent. */
    _Alignas(CACHE_LINE) uint64_t progress; /* published bytes; above bit 32, the type of an open reservation */
    uint64_t claim;                         /* orders the chunks of one lane */
    uint32_t state;
    uint32_t tid;
    uint32_t depth; /* a thread has one lane of chunks for each depth of nested writes */
    /* Written by the server. */
    uint32_t read; /* bytes taken, so that the next server knows where this one stopped */
    uint32_t idle; /* not 0: the server would like the agent to seal this chunk */
};

#define PROGRESS_OPEN_SHIFT 32

/* Three sizes of chunk keep idle threads cheap and busy ones fast. Code changes have a pool that events cannot take. */
enum pool_index {
    POOL_SMALL,
    POOL_MEDIUM,
    POOL_LARGE,
    POOL_CODE,
    POOL_COUNT,
};

struct pool_shape {
    uint32_t chunk_bytes;
    uint32_t chunk_count;
};

/* A slot of the loss table is one word, so that a writer adds to it and the server empties it atomically. */
#define LOSS_SLOTS 4096
#define LOSS_COUNT_BITS 26
#define LOSS_COUNT_MAX ((UINT64_C(1) << LOSS_COUNT_BITS) - 1)

/* The kernel's thread ids fit in 22 bits. */
static inline uint64_t loss_key(uint32_t tid, uint16_t type)
{
    return ((uint64_t)tid << 16 | type) << LOSS_COUNT_BITS;
}

static inline uint32_t loss_tid(uint64_t slot)
{
    return (uint32_t)(slot >> (LOSS_COUNT_BITS + 16));
}

static inline uint16_t loss_type(uint64_t slot)
{
    return (uint16_t)(slot >> LOSS_COUNT_BITS);
}

#define SCHEMA_AREA_BYTES (4 * MIB)

/* Words that change at different rates have their own cache lines. */
struct shared_header {
    /* The server sets this before it stops polling. The writer that clears it sends MESSAGE_DOORBELL. */
    _Alignas(CACHE_LINE) uint32_t doorbell_armed;
    uint32_t schema_bytes; /* agent: how much of `schemas` is published */
    uint32_t stopped;      /* agent: ringside_stop was called, so a closed socket is final */

    _Alignas(CACHE_LINE) uint64_t claims; /* agent: the next claim number */

    _Alignas(CACHE_LINE) uint32_t frees; /* server: changes when chunks are freed; a futex */
    uint32_t waiters;                    /* agent: threads that wait on `frees` */
    uint64_t coarse_ticks;               /* server: the counter at its last poll, or 0 while it does not poll */

    _Alignas(CACHE_LINE) uint32_t losses_pending; /* the agent sets it after counting; the server clears it first */
    uint32_t losses_overflowed; /* agent: `losses_by_type` has been used, so its pages are worth reading */
    uint64_t code_changes_lost; /* agent: since the memory was made */

    _Alignas(CACHE_LINE) uint64_t losses[LOSS_SLOTS];
    uint64_t losses_by_type[TYPE_LIMIT]; /* where no slot was to be had */
    uint8_t schemas[SCHEMA_AREA_BYTES];  /* see schema.h; the n-th is of type TYPE_FIRST_SCHEMA + n */
};

/* One side's private view of a pool. */
struct pool {
    struct pool_shape shape;
    uint64_t *taken; /* a bit for each chunk that is not free */
    struct chunk *chunks;
    uint8_t *bytes;
};

struct shared_memory {
    struct shared_header *header;
    size_t size;
    struct pool pools[POOL_COUNT];
    struct shared_annex *annex; /* NULL if the agent is older than that */
};

#define BUFFER_MIN_BYTES (256 * KIB)
#define BUFFER_MAX_BYTES (1 * GIB)
#define BUFFER_DEFAULT_BYTES (32 * MIB)

/* Cuts `buffer_bytes` of room for events into pools. */
void shared_memory_shape(size_t buffer_bytes, struct pool_shape shapes[POOL_COUNT]);

/* The size of a memfd with these pools and no annex, or 0 if they are beyond the limits. */
size_t shared_memory_size(const struct pool_shape shapes[POOL_COUNT]);

/* Returns 0 or a negative errno. */
int shared_memory_map(struct shared_memory *memory, int fd, const struct pool_shape shapes[POOL_COUNT],
                      bool with_annex);
void shared_memory_unmap(struct shared_memory *memory);

size_t shared_memory_event_bytes(const struct shared_memory *memory);

static inline uint8_t *pool_chunk_bytes(const struct pool *pool, size_t index)
{
    return pool->bytes + index * pool->shape.chunk_bytes;
}

#endif

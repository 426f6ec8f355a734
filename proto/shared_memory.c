#include "proto/shared_memory.h"

#include <errno.h>
#include <sys/mman.h>

#define PAGE (4 * KIB)
#define MAX_CHUNKS 16384
#define MAX_CHUNK_BYTES (1 * MIB)

_Static_assert(sizeof(struct record) == 16 && sizeof(struct chunk) == CACHE_LINE, "the layout is released");

void shared_memory_shape(size_t buffer_bytes, struct pool_shape shapes[POOL_COUNT])
{
    const uint32_t small = 512, medium = 8 * KIB, large = 68 * KIB; /* the largest event, with its header */
    size_t eighth = MIN(buffer_bytes / 8, (size_t)small * MAX_CHUNKS);
    shapes[POOL_SMALL] = (struct pool_shape){small, (uint32_t)(eighth / small)};
    shapes[POOL_MEDIUM] = (struct pool_shape){medium, (uint32_t)(eighth / medium)};
    shapes[POOL_LARGE] = (struct pool_shape){large, (uint32_t)((buffer_bytes - 2 * eighth) / large)};
    shapes[POOL_CODE] = (struct pool_shape){256 * KIB, (uint32_t)(MIN(MAX(buffer_bytes, MIB), 64 * MIB) / (256 * KIB))};
}

static size_t bitmap_bytes(struct pool_shape shape)
{
    return ROUND_UP((size_t)shape.chunk_count, 8 * CACHE_LINE) / 8;
}

static size_t index_bytes(struct pool_shape shape)
{
    return ROUND_UP(bitmap_bytes(shape) + shape.chunk_count * sizeof(struct chunk), PAGE);
}

static size_t pool_bytes(struct pool_shape shape)
{
    return index_bytes(shape) + ROUND_UP((size_t)shape.chunk_count * shape.chunk_bytes, PAGE);
}

size_t shared_memory_size(const struct pool_shape shapes[POOL_COUNT])
{
    size_t size = ROUND_UP(sizeof(struct shared_header), PAGE);
    for (int i = 0; i < POOL_COUNT; i++) {
        struct pool_shape shape = shapes[i];
        if (shape.chunk_count > MAX_CHUNKS || shape.chunk_bytes > MAX_CHUNK_BYTES || shape.chunk_bytes % CACHE_LINE)
            return 0;
        size += pool_bytes(shape);
    }
    return size <= 2 * BUFFER_MAX_BYTES ? size : 0;
}

int shared_memory_map(struct shared_memory *memory, int fd, const struct pool_shape shapes[POOL_COUNT], bool with_annex)
{
    size_t size = shared_memory_size(shapes) + (with_annex ? sizeof(struct shared_annex) : 0);
    void *base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (base == MAP_FAILED)
        return -errno;
    /* A core dump would fault in every untouched page. */
    madvise(base, size, MADV_DONTDUMP);

    memory->header = base;
    memory->size = size;
    uint8_t *at = (uint8_t *)base + ROUND_UP(sizeof(struct shared_header), PAGE);
    for (int i = 0; i < POOL_COUNT; i++) {
        memory->pools[i] = (struct pool){
            .shape = shapes[i],
            .taken = (void *)at,
            .chunks = (void *)(at + bitmap_bytes(shapes[i])),
            .bytes = at + index_bytes(shapes[i]),
        };
        at += pool_bytes(shapes[i]);
    }
    memory->annex = with_annex ? (void *)at : NULL;
    return 0;
}

void shared_memory_unmap(struct shared_memory *memory)
{
    munmap(memory->header, memory->size);
    memory->header = NULL;
}

size_t shared_memory_event_bytes(const struct shared_memory *memory)
{
    size_t bytes = 0;
    for (int i = POOL_SMALL; i <= POOL_LARGE; i++)
        bytes += (size_t)memory->pools[i].shape.chunk_bytes * memory->pools[i].shape.chunk_count;
    return bytes;
}

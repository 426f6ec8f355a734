#include "agent/listeners/scratch.h"

#include <sys/mman.h>

#include "agent/writers.h"

/* At each depth of callbacks, a payload and its decoded fields; and the reservations that a thread may have open. */
#define BLOCKS (3 * MAX_DEPTH)

/* A signal handler gives back what it takes, so it leaves this as it found it. */
static THREAD_LOCAL uint32_t taken;

static uint8_t *map_blocks(struct writer *writer)
{
    PRESERVE_ERRNO;
    uint8_t *from_handler = NULL, *blocks = mmap(NULL, BLOCKS * SCRATCH_BYTES, PROT_READ | PROT_WRITE,
                                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (blocks == MAP_FAILED)
        return NULL;
    madvise(blocks, BLOCKS * SCRATCH_BYTES, MADV_NOHUGEPAGE);
    if (compare_exchange(&writer->scratch, &from_handler, blocks))
        return blocks;
    munmap(blocks, BLOCKS * SCRATCH_BYTES);
    return from_handler;
}

void *scratch_take(void)
{
    struct writer *writer = writer_for_thread();
    uint8_t *blocks = !writer ? NULL : writer->scratch ? writer->scratch : map_blocks(writer);
    unsigned index = (unsigned)__builtin_ctz(~taken);
    if (!blocks || index >= BLOCKS)
        return NULL;
    taken |= 1U << index;
    compiler_fence();
    return blocks + index * SCRATCH_BYTES;
}

/* 0 if it is no block of the thread's. A forked child has new ones. */
static uint32_t bit_of(const void *block)
{
    const struct writer *writer = writer_existing();
    uintptr_t offset = writer && writer->scratch ? (uintptr_t)block - (uintptr_t)writer->scratch : UINTPTR_MAX;
    return offset < BLOCKS * SCRATCH_BYTES && offset % SCRATCH_BYTES == 0 ? 1U << offset / SCRATCH_BYTES : 0;
}

void scratch_give_back(void *block)
{
    uint32_t bit = bit_of(block);
    compiler_fence();
    taken &= ~bit;
}

bool scratch_is_taken(const void *block)
{
    return taken & bit_of(block);
}

void scratch_give_back_all(void)
{
    taken = 0;
}

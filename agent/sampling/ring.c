#include "agent/sampling/ring.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "agent/host.h"

int ring_open(struct ring *ring, int memfd, int64_t period)
{
    /* A file that could shrink would let the server send the host a SIGBUS. */
    struct stat status;
    int seals = fcntl(memfd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(memfd, &status) < 0 ||
        (size_t)status.st_size < sizeof *ring->memory)
        return -EINVAL;
    void *pages = mmap(NULL, sizeof *ring->memory, PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0);
    if (pages == MAP_FAILED)
        return -errno;
    madvise(pages, sizeof *ring->memory, MADV_DONTFORK);
    ring->memory = pages;
    ring->written = 0;
    ring->period = period;
    store_ordered(&ring->is_open, true);
    return 0;
}

void ring_close(struct ring *ring)
{
    /* Pairs with ring_enter: either it sees the ring closed, or this sees it among the writers. */
    store_ordered(&ring->is_open, false);
    for (uint32_t writers; (writers = load_ordered(&ring->writers)) > 0;)
        futex_wait(&ring->writers, writers, MILLISECOND);
    store_release(&ring->memory->done, 1);
    munmap(ring->memory, sizeof *ring->memory);
}

bool ring_enter(struct ring *ring)
{
    fetch_add(&ring->writers, 1);
    if (load_ordered(&ring->is_open))
        return true;
    ring_leave(ring);
    return false;
}

void ring_leave(struct ring *ring)
{
    fetch_sub(&ring->writers, 1);
}

void ring_count_loss(struct ring *ring)
{
    fetch_add(&ring->memory->lost, 1);
}

static void copy_in(struct sampling_memory *memory, uint64_t position, const void *bytes, size_t size)
{
    size_t offset = position % SAMPLING_RING_BYTES, first = MIN(size, SAMPLING_RING_BYTES - offset);
    memcpy(memory->ring + offset, bytes, first);
    memcpy(memory->ring, (const uint8_t *)bytes + first, size - first);
}

bool ring_write(struct ring *ring, const struct sample_record *record, const void *payload)
{
    struct sampling_memory *memory = ring->memory;
    uint64_t position = load_relaxed(&ring->written), size = sample_record_bytes(record->size);
    for (;;) {
        /* Pairs with the server's release: the room has been set to zeros. */
        uint64_t read = load_acquire(&memory->read);
        if ((int64_t)(position + size - read) > (int64_t)SAMPLING_RING_BYTES) {
            if (record->weight || record->kind == SAMPLE_INTERRUPTED)
                ring_count_loss(ring);
            return false;
        }
        if (compare_exchange(&ring->written, &position, position + size))
            break;
    }
    copy_in(memory, position + sizeof record->kind, (const uint8_t *)record + sizeof record->kind,
            sizeof *record - sizeof record->kind);
    copy_in(memory, position + sizeof *record, payload, record->size);
    store_release((uint32_t *)(void *)(memory->ring + position % SAMPLING_RING_BYTES), record->kind);
    return true;
}

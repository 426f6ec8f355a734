#include "agent/losses.h"

#include "agent/connection.h"
#include "agent/memory.h"
#include "proto/atomics.h"

#define PROBES 8

static bool count_in_slot(uint64_t *slot, uint64_t key)
{
    uint64_t seen = load_relaxed(slot);
    /* A slot changes under us only when the server empties it, or a signal handler gets in first. */
    for (int attempt = 0; attempt < PROBES; attempt++) {
        if (seen != 0 && (seen < key || seen >= key + LOSS_COUNT_MAX))
            return false;
        if (compare_exchange(slot, &seen, (seen ? seen : key) + 1))
            return true;
    }
    return false;
}

void losses_count(uint32_t tid, uint16_t type)
{
    struct shared_memory *memory = memory_current();
    if (!memory)
        return;
    struct shared_header *header = memory->header;
    uint64_t key = loss_key(tid, type);
    size_t home = (size_t)((key * UINT64_C(0x9e3779b97f4a7c15)) >> 52);
    bool counted = false;
    for (size_t probe = 0; probe < PROBES && !counted; probe++)
        counted = count_in_slot(&header->losses[(home + probe) % LOSS_SLOTS], key);
    if (!counted) {
        store_ordered(&header->losses_overflowed, 1);
        fetch_add(&header->losses_by_type[type], 1);
    }

    if (!load_ordered(&header->losses_pending))
        store_ordered(&header->losses_pending, 1);
    if (load_ordered(&header->doorbell_armed))
        connection_ring_doorbell(header);
}

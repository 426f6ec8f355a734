#include "code/barrier.h"

#include "code/heap.h"
#include "code/jump_stub.h"
#include "diagnostics.h"
#include "runtime/collector.h"
#include "settings.h"

#include <string.h>

const void *barrier_install(const struct barrier_code *barrier, const char *name)
{
    if (!settings.copies_barriers)
        return jump_stub_to_native((uintptr_t)barrier->in_place, name);

    struct code_heap *heap = &code_heaps[HEAP_HELPERS];
    uint8_t *copy = code_heap_allocate(heap, barrier->size);
    memcpy(copy, barrier->start, barrier->size);
    code_write_address(copy + barrier->patch_offset, collector_card_bias);
    diagnostics_helper_copied(heap, copy, barrier->size, name);
    diagnostics_heap_grew(heap);
    return copy;
}

#include "code/heap.h"

#include "diagnostics.h"
#include "runtime/collector.h"
#include "support.h"

#include <string.h>
#include <sys/mman.h>

struct code_heap code_heaps[] = {
    [HEAP_HELPERS] = {.name = "helpers"},
    [HEAP_JUMP_STUBS] = {.name = "jump stubs"},
    [HEAP_DISPATCH_STUBS] = {.name = "dispatch stubs"},
    [HEAP_BASELINE] = {.name = "baseline"},
    [HEAP_OPTIMIZED] = {.name = "optimized"},
    [HEAP_DYNAMIC] = {.name = "dynamic", .has_holes = true},
};

/* The heap with holes deals in powers of two. List n has the free chunks of 2^n bytes. */
static struct {
    uint8_t **chunks;
    size_t count;
} free_lists[64];

static unsigned list_for(size_t size)
{
    unsigned list = 6;
    while (((size_t)1 << list) < size)
        list++;
    return list;
}

bool code_heaps_create(void)
{
    /* Writable and executable at once, for brevity. Anonymous, since perf consults a perf map only for such memory. */
    uint8_t *memory = mmap(NULL, HEAP_COUNT * CODE_HEAP_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    for (enum heap_id id = 0; id < HEAP_COUNT; id++) {
        code_heaps[id].base = code_heaps[id].end = memory + id * CODE_HEAP_BYTES;
        diagnostics_heap_created(&code_heaps[id]);
    }
    return true;
}

static bool can_grow(const struct code_heap *heap, size_t size)
{
    return size <= (size_t)(heap->base + CODE_HEAP_BYTES - heap->end);
}

uint8_t *code_heap_allocate(struct code_heap *heap, size_t size)
{
    size_t taken = size;
    if (heap->has_holes) {
        unsigned list = list_for(size);
        taken = (size_t)1 << list;
        if (!free_lists[list].count && !can_grow(heap, taken))
            collector_collect_all();
        if (free_lists[list].count)
            return free_lists[list].chunks[--free_lists[list].count];
    }
    if (!can_grow(heap, taken))
        fail(0, "the code heap \"%s\" is full: it has %zu MiB", heap->name, CODE_HEAP_BYTES >> 20);
    heap->end += taken;
    return memset(heap->end - taken, TRAP_BYTE, size);
}

void code_heap_free(uint8_t *start, size_t size)
{
    unsigned list = list_for(size);
    free_lists[list].chunks = grow(free_lists[list].chunks, free_lists[list].count, sizeof start);
    free_lists[list].chunks[free_lists[list].count++] = memset(start, TRAP_BYTE, size);
}

void code_write_distance(uint8_t *at, const void *target)
{
    int32_t distance = (int32_t)((const uint8_t *)target - (at + sizeof distance));
    memcpy(at, &distance, sizeof distance);
}

void code_write_address(uint8_t *at, uintptr_t address)
{
    memcpy(at, &address, sizeof address);
}

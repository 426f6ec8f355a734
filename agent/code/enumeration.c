#include "agent/code/enumeration.h"

#include "agent/code/heaps.h"
#include "agent/code/lock.h"
#include "agent/code/notices.h"
#include "agent/host.h"

#define RANGES_PER_TURN 64

/* With the code lock, which it lets go between turns. The heap stays, since destroying it waits for `enumerating`. */
static void unload_stale(struct ringside_code_heap *heap, bool stubs)
{
    uint64_t end = heap->bounds.size ? span_end(&heap->bounds) : UINT64_MAX;
    struct range *range = span_tree_at_or_after(code_table_level(stubs), heap->bounds.start);
    for (size_t visited = 1; range && range->span.start < end; visited++) {
        uint64_t start = range->span.start;
        if (range->heap == heap && range->enumeration != 0 && range->enumeration != heap->enumeration)
            code_table_remove(range);
        if (visited % RANGES_PER_TURN == 0) {
            code_unlock();
            code_lock_politely();
        }
        range = span_tree_after(code_table_level(stubs), start);
    }
}

void enumeration_run(uint64_t heap_id)
{
    code_lock_politely();
    struct ringside_code_heap *heap = span_tree_starting_at(code_heaps(), heap_id);
    if (!heap || !heap->enumerator || heap->enumerating) {
        code_unlock();
        return;
    }
    ringside_code_enumerator *enumerator = heap->enumerator;
    void *context = heap->enumerator_context;
    heap->enumeration = heap->enumeration % UINT16_MAX + 1;
    heap->enumerating_thread = pthread_self();
    heap->enumerating = 1;
    code_unlock();

    bool complete = enumerator(heap, context) == 0;

    code_lock_politely();
    heap = span_tree_starting_at(code_heaps(), heap_id); /* an enumerator may destroy its own heap */
    if (heap) {
        for (int stubs = 0; complete && stubs <= 1; stubs++)
            unload_stale(heap, stubs);
        heap->enumerating = 0;
        futex_wake(&heap->enumerating);
    }
    code_unlock_and_notify();
}

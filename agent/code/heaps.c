#include "agent/code/heaps.h"

#include <string.h>

#include "agent/clock.h"
#include "agent/code/live_jitdump.h"
#include "agent/code/live_perf_map.h"
#include "agent/code/lock.h"
#include "agent/code/notices.h"
#include "agent/code/report.h"
#include "agent/host.h"
#include "agent/lifecycle.h"
#include "agent/writers.h"

#define MAX_HEAPS 65536

static struct span_tree heaps;
static uint32_t last_heap_id;
static bool prepared;

const struct span_tree *code_heaps(void)
{
    return &heaps;
}

static void open_perf_files(void)
{
    bool with_map = live_perf_map_open(), with_dump = live_jitdump_open();
    for (int stubs = 0; stubs <= 1 && (with_map || with_dump); stubs++) {
        const struct span_tree *level = code_table_level(stubs);
        for (struct range *range = span_tree_at_or_after(level, 0); range;
             range = span_tree_after(level, range->span.start)) {
            live_perf_map_update(CODE_LOAD, range, range->span);
            live_jitdump_update(CODE_LOAD, range, range->span);
        }
    }
}

void code_heaps_prepare(void)
{
    PRESERVE_ERRNO;
    code_lock();
    if (!prepared)
        open_perf_files();
    prepared = true;
    code_unlock();
}

void code_heaps_continue_in_child(void)
{
    code_report_forget();
    for (struct ringside_code_heap *heap = span_tree_at_or_after(&heaps, 0); heap;
         heap = span_tree_after(&heaps, heap->key.start))
        heap->enumerating = 0;
    if (prepared)
        open_perf_files();
}

static int insert_heap(struct ringside_code_heap *heap)
{
    if (heaps.count >= MAX_HEAPS || last_heap_id == UINT32_MAX)
        return -ENOSPC;
    if (!span_tree_reserve(&heaps))
        return -ENOMEM;
    heap->key.start = ++last_heap_id;
    span_tree_insert(&heaps, &heap->key);
    code_report_heap(CODE_HEAP, heap);
    return 0;
}

struct ringside_code_heap *ringside_code_heap_create(const char *name, const void *base, size_t size)
{
    struct span bounds = {(uintptr_t)base, size};
    if (!name || (base == NULL) != (size == 0))
        return fail_with(-EINVAL);
    if (strlen(name) > RINGSIDE_MAX_NAME)
        return fail_with(-ENAMETOOLONG);
    void *memory = NULL;
    int error = span_end(&bounds) < bounds.start ? -ERANGE : lifecycle_prepare();
    if (!error)
        error = code_description_create(&memory, sizeof(struct ringside_code_heap), name, NULL);
    if (error)
        return fail_with(error);
    struct ringside_code_heap *heap = memory;
    *heap = (struct ringside_code_heap){.bounds = bounds};

    clock_choose();
    agent_lock();
    code_heaps_prepare();
    agent_unlock();
    code_lock();
    error = insert_heap(heap);
    code_unlock();
    if (error)
        free(heap);
    return error ? fail_with(error) : heap;
}

static int lock_heap(const struct ringside_code_heap *heap)
{
    /* Whoever made the heap has prepared the agent. */
    int error = !heap ? -EINVAL : writers_usable() ? 0 : -ECHILD;
    if (!error)
        code_lock();
    return error;
}

static bool called_by_enumerator(const struct ringside_code_heap *heap)
{
    return heap->enumerating && pthread_equal(heap->enumerating_thread, pthread_self());
}

static void wait_for_enumerator(struct ringside_code_heap *heap)
{
    while (heap->enumerating && !called_by_enumerator(heap)) {
        code_unlock();
        futex_wait(&heap->enumerating, 1, SECOND);
        code_lock();
    }
}

void ringside_code_heap_destroy(struct ringside_code_heap *heap)
{
    PRESERVE_ERRNO;
    if (lock_heap(heap) < 0)
        return;
    heap->enumerator = NULL;
    wait_for_enumerator(heap);
    code_table_remove_heap(heap);
    span_tree_remove(&heaps, &heap->key);
    code_unlock_and_notify();
    free(heap);
}

int ringside_code_heap_set_enumerator(struct ringside_code_heap *heap, ringside_code_enumerator *enumerator,
                                      void *context)
{
    PRESERVE_ERRNO;
    int error = lock_heap(heap);
    if (error)
        return error;
    heap->enumerator = NULL;
    wait_for_enumerator(heap);
    heap->enumerator = enumerator;
    heap->enumerator_context = context;
    code_report_heap(CODE_HEAP, heap);
    code_unlock();
    return 0;
}

int ringside_code_heap_set_end(struct ringside_code_heap *heap, const void *end)
{
    PRESERVE_ERRNO;
    int error = lock_heap(heap);
    if (error)
        return error;
    error = code_table_set_end(heap, (uintptr_t)end);
    code_unlock_and_notify();
    return error;
}

/* The table's range that `fresh` only repeats, or NULL. */
static struct range *find_twin(const struct range *fresh)
{
    struct range *old = code_table_find(fresh->heap, fresh->kind, fresh->span.start);
    const struct code_description *description = range_description(fresh);
    bool same = old && old->flags == fresh->flags && (fresh->span.size == 0 || old->span.size == fresh->span.size) &&
                range_description(old)->bytes == description->bytes &&
                memcmp(range_description(old), description, description->bytes) == 0;
    return same ? old : NULL;
}

int ringside_code_add_with(struct ringside_code_heap *heap, enum ringside_code_kind kind, const void *start,
                           size_t size, const char *name, const struct ringside_code_options *options)
{
    PRESERVE_ERRNO;
    struct ringside_code_options given = {0};
    void *memory = NULL;
    int error = !code_kind_valid(kind) ? -EINVAL : options ? options_copy(&given, sizeof given, options) : 0;
    if (!error)
        error = code_description_create(&memory, sizeof(struct range), name, &given);
    if (!error)
        error = lock_heap(heap);
    if (error) {
        free(memory);
        return error;
    }
    struct range *range = memory, *twin = NULL;
    *range = (struct range){
        .span = {(uintptr_t)start, size},
        .heap = heap,
        .kind = (uint8_t)kind,
        .flags = (size == 0 ? CODE_OPEN_ENDED : 0) | (given.precompiled ? CODE_PRECOMPILED : 0),
    };
    if (called_by_enumerator(heap)) {
        range->enumeration = heap->enumeration;
        twin = find_twin(range);
    }
    if (twin)
        twin->enumeration = heap->enumeration;
    else
        error = code_table_add(range);
    code_unlock_and_notify();
    if (twin || error)
        free(range);
    return error;
}

int ringside_code_add(struct ringside_code_heap *heap, enum ringside_code_kind kind, const void *start, size_t size,
                      const char *name)
{
    return ringside_code_add_with(heap, kind, start, size, name, NULL);
}

int ringside_code_move(struct ringside_code_heap *heap, enum ringside_code_kind kind, const void *from, const void *to)
{
    PRESERVE_ERRNO;
    int error = code_kind_valid(kind) ? lock_heap(heap) : -EINVAL;
    if (error)
        return error;
    struct range *range = code_table_find(heap, kind, (uintptr_t)from);
    error = range ? code_table_move(range, (uintptr_t)to) : -ENOENT;
    code_unlock_and_notify();
    return error;
}

int ringside_code_remove(struct ringside_code_heap *heap, enum ringside_code_kind kind, const void *start)
{
    PRESERVE_ERRNO;
    int error = code_kind_valid(kind) ? lock_heap(heap) : -EINVAL;
    if (error)
        return error;
    struct range *range = code_table_find(heap, kind, (uintptr_t)start);
    if (range)
        code_table_remove(range);
    code_unlock_and_notify();
    return range ? 0 : -ENOENT;
}

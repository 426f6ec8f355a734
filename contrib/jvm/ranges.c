#include "ranges.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>

static struct ringside_code_heap *heap;

/* Held across the heap's calls too, so that the heap and the trees change in the same order. Never held across JVMTI.
 */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Two trees of disjoint ranges. */
static void *outer_ranges, *stubs;

/* Ranges that overlap are equal. */
static int compare(const void *left_pointer, const void *right_pointer)
{
    const struct range *left = left_pointer, *right = right_pointer;
    return (left->start >= right->end) - (left->end <= right->start);
}

static void **tree_of(const struct range *range)
{
    return range->kind == RINGSIDE_CODE_STUB ? &stubs : &outer_ranges;
}

static struct range *find_overlap(void **tree, const struct range *range)
{
    struct range **node = tfind(range, tree, compare);
    return node ? *node : NULL;
}

static void forget_overlaps(void **tree, struct range range)
{
    for (struct range *old; (old = find_overlap(tree, &range));) {
        tdelete(old, tree, compare);
        for (struct range *stub; old->kind == RINGSIDE_CODE_BLOCK && (stub = find_overlap(&stubs, old)); free(stub))
            tdelete(stub, &stubs, compare);
        free(old);
    }
}

static int add_locked(const struct range *range, const char *name, const struct ringside_code_options *options)
{
    struct range *copy = malloc(sizeof *copy);
    if (!copy)
        return -ENOMEM;
    *copy = *range;
    int result =
        ringside_code_add_with(heap, range->kind, range->start, (size_t)(range->end - range->start), name, options);
    if (result == 0)
        forget_overlaps(tree_of(range), *range);
    if (result != 0 || !tsearch(copy, tree_of(range), compare))
        free(copy);
    return result;
}

bool ranges_open(void)
{
    if (!heap)
        heap = ringside_code_heap_create("code cache", NULL, 0);
    return heap != NULL;
}

int ranges_add(const struct range *range, const char *name, const struct ringside_code_options *options)
{
    pthread_mutex_lock(&lock);
    const struct range *old = find_overlap(tree_of(range), range);
    /* Methods are unloaded and blocks stay, but a helper is freed in silence: its twin may have another name. */
    bool repeat = old && old->kind == range->kind && old->start == range->start && old->end == range->end &&
                  old->method_id == range->method_id && range->kind != RINGSIDE_CODE_HELPER;
    int result = repeat ? 0 : add_locked(range, name, options);
    pthread_mutex_unlock(&lock);
    return result;
}

void ranges_add_if_vacant(const struct range *range, const char *name)
{
    pthread_mutex_lock(&lock);
    if (!find_overlap(tree_of(range), range))
        add_locked(range, name, NULL);
    pthread_mutex_unlock(&lock);
}

void ranges_remove_method(const char *start, uint64_t method_id)
{
    struct range first_byte = {.start = start, .end = start + 1};
    pthread_mutex_lock(&lock);
    const struct range *old = find_overlap(&outer_ranges, &first_byte);
    if (old && old->kind == RINGSIDE_CODE_METHOD && old->start == start &&
        (!method_id || old->method_id == method_id)) {
        ringside_code_remove(heap, RINGSIDE_CODE_METHOD, start);
        forget_overlaps(&outer_ranges, first_byte);
    }
    pthread_mutex_unlock(&lock);
}

#include "server/processes/origin.h"

#include <stdio.h>
#include <string.h>

#include "proto/atomics.h"
#include "server/base/limits.h"
#include "server/base/mutex.h"

struct origin *origin_create(struct id id, uint32_t pid, const char *name, const char *runtime)
{
    struct origin *origin = allocate(sizeof *origin);
    *origin = (struct origin){
        .references = 1, .id = id, .pid = pid, .name = copy_string(name), .runtime = copy_string(runtime)};
    origin->stacks = stack_store_create();
    pthread_mutex_init(&origin->lock, NULL);
    return origin;
}

struct origin *origin_hold(struct origin *origin)
{
    fetch_add(&origin->references, 1);
    return origin;
}

void origin_release(struct origin *origin)
{
    if (!origin || fetch_sub(&origin->references, 1) > 1)
        return;
    stack_store_destroy(origin->stacks);
    pthread_mutex_destroy(&origin->lock);
    free(origin->threads.items);
    intern_set_clear(&origin->tids);
    free(origin->name);
    free(origin->runtime);
    free(origin);
}

void origin_name_thread(struct origin *origin, uint32_t tid, const char *name)
{
    struct thread_name entry = {tid, ""};
    snprintf(entry.text, sizeof entry.text, "%s", name);
    WITH_MUTEX(&origin->lock);
    uint32_t number = intern_set_find(&origin->tids, &tid, sizeof tid);
    if (!number && origin->threads.count < LIMIT_THREAD_NAMES &&
        memory_may_grow(origin->threads.count * sizeof entry)) {
        number = intern_set_add(&origin->tids, &tid, sizeof tid);
        ARRAY_APPEND(&origin->threads, ((struct thread_name){tid, ""}));
    }
    if (number && strcmp(origin->threads.items[number - 1].text, entry.text) != 0) {
        origin->threads.items[number - 1] = entry;
        origin->threads_serial++;
    }
}

struct thread_name origin_thread_name(struct origin *origin, uint32_t tid)
{
    WITH_MUTEX(&origin->lock);
    uint32_t number = intern_set_find(&origin->tids, &tid, sizeof tid);
    return number ? origin->threads.items[number - 1] : (struct thread_name){tid, ""};
}

static int by_tid(const void *left, const void *right)
{
    return COMPARE(((const struct thread_name *)left)->tid, ((const struct thread_name *)right)->tid);
}

struct thread_name *origin_copy_threads(struct origin *origin, size_t *count)
{
    pthread_mutex_lock(&origin->lock);
    *count = origin->threads.count;
    struct thread_name *threads = allocate(*count * sizeof *threads);
    if (*count > 0)
        memcpy(threads, origin->threads.items, *count * sizeof *threads);
    pthread_mutex_unlock(&origin->lock);
    qsort(threads, *count, sizeof *threads, by_tid);
    return threads;
}

#include "server/stacks/store.h"

#include <string.h>
#include <unistd.h>

#include "proto/atomics.h"
#include "server/base/limits.h"

#define PAGE_NUMBERS 64
#define GENERATIONS 4

struct generation {
    struct stack_table *table;
    struct intern_set pages; /* from a number's page to the nodes of that page */
};

struct stack_store {
    pthread_mutex_t lock; /* taken before a table's */
    pthread_cond_t progress;
    uint32_t reserved;
    uint32_t settled;
    size_t count;
    struct generation generations[GENERATIONS]; /* newest first */
};

struct stack_store *stack_store_create(void)
{
    struct stack_store *store = allocate_zeroed(sizeof *store);
    pthread_mutex_init(&store->lock, NULL);
    pthread_cond_init(&store->progress, NULL);
    return store;
}

static void forget_oldest(struct stack_store *store)
{
    struct generation *oldest = &store->generations[--store->count];
    stack_table_release(oldest->table);
    intern_set_clear(&oldest->pages);
}

void stack_store_destroy(struct stack_store *store)
{
    while (store->count > 0)
        forget_oldest(store);
    pthread_cond_destroy(&store->progress);
    pthread_mutex_destroy(&store->lock);
    free(store);
}

/* A recording's store reserves nothing, so all of its numbers are settled. */
bool stack_store_is_settled(const struct stack_store *store, uint32_t number)
{
    return number <= load_acquire(&store->settled) || number > load_acquire(&store->reserved);
}

bool stack_store_await(struct stack_store *store, uint32_t number)
{
    if (stack_store_is_settled(store, number))
        return true;
    bool on_loop = gettid() == getpid();
    if (on_loop)
        return false;
    pthread_mutex_lock(&store->lock);
    while (!stack_store_is_settled(store, number))
        pthread_cond_wait(&store->progress, &store->lock);
    pthread_mutex_unlock(&store->lock);
    return true;
}

struct stack_table *stack_store_find(struct stack_store *store, uint32_t number, uint32_t *node)
{
    struct stack_table *table = NULL;
    uint32_t key = number / PAGE_NUMBERS;
    pthread_mutex_lock(&store->lock);
    for (size_t i = 0; i < store->count && !table; i++) {
        const struct generation *generation = &store->generations[i];
        uint32_t page = intern_set_find(&generation->pages, &key, sizeof key);
        *node = page ? ((const uint32_t *)intern_set_value(&generation->pages, page))[number % PAGE_NUMBERS] : 0;
        table = *node ? stack_table_hold(generation->table) : NULL;
    }
    pthread_mutex_unlock(&store->lock);
    return table;
}

struct stack_frame stack_frame_of(const struct stack_table *table, const struct stack_location *location, size_t line)
{
    return (struct stack_frame){
        .address = location->address,
        .name = stack_table_string(table, location->lines[line].function),
        .module = stack_table_string(table, location->module),
        .file = stack_table_string(table, location->lines[line].file),
        .kind = stack_location_kind(location),
        .tier = stack_table_string(table, location->tier),
        .line = location->lines[line].line,
        .inlined = line + 1 < location->line_count,
        .uncertain = location->uncertain,
    };
}

static size_t frame_bytes(const struct stack_frame *frame)
{
    const char *texts[] = {frame->name, frame->module, frame->file, frame->tier};
    size_t bytes = sizeof *frame;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        bytes += texts[i] ? strlen(texts[i]) : 0;
    return bytes;
}

/* RINGSIDE_EVENT keeps the write in a function of its own, which is no part of the program as its author knows it. */
static bool is_event_macro(const struct stack_table *table, const struct stack_location *location)
{
    const char *name = location->line_count ? stack_frame_of(table, location, location->line_count - 1).name : NULL;
    return name && strncmp(name, "ringside_event_", strlen("ringside_event_")) == 0 && strstr(name, "_0_");
}

struct stack stack_open(struct stack_store *store, uint32_t number)
{
    uint32_t node, locations[LIMIT_STACK_FRAMES];
    stack_store_await(store, number);
    struct stack stack = {.table = stack_store_find(store, number, &node), .truncated = true};
    if (!stack.table)
        return stack;
    pthread_mutex_lock(&stack.table->lock);
    struct stack_path path = stack_table_path(stack.table, node, locations);
    size_t done = path.count > 1 && is_event_macro(stack.table, stack_table_location(stack.table, locations[0]));
    for (size_t bytes = 0; done < path.count && bytes < LIMIT_STACK_TEXT_BYTES; done++) {
        const struct stack_location *location = stack_table_location(stack.table, locations[done]);
        for (size_t line = 0; line < location->line_count; line++) {
            ARRAY_APPEND(&stack.frames, stack_frame_of(stack.table, location, line));
            bytes += frame_bytes(&stack.frames.items[stack.frames.count - 1]);
        }
    }
    stack.truncated = path.truncated || done < path.count;
    pthread_mutex_unlock(&stack.table->lock);
    return stack;
}

void stack_close(struct stack *stack)
{
    free(stack->frames.items);
    stack_table_release(stack->table);
}

void stack_store_reserve(struct stack_store *store, uint32_t number)
{
    store_release(&store->reserved, number);
}

uint32_t stack_store_reserved(const struct stack_store *store)
{
    return load_acquire(&store->reserved);
}

void stack_store_settle(struct stack_store *store, uint32_t number)
{
    pthread_mutex_lock(&store->lock);
    store_release(&store->settled, MAX(number, store->settled)); /* pairs with stack_store_is_settled */
    pthread_cond_broadcast(&store->progress);
    pthread_mutex_unlock(&store->lock);
}

static size_t generation_bytes(struct generation *generation)
{
    pthread_mutex_lock(&generation->table->lock);
    size_t bytes = stack_table_bytes(generation->table) + intern_set_bytes(&generation->pages);
    pthread_mutex_unlock(&generation->table->lock);
    return bytes;
}

struct stack_table *stack_store_table(struct stack_store *store, bool renew)
{
    pthread_mutex_lock(&store->lock);
    size_t newest = renew && store->count > 0 ? generation_bytes(store->generations) : 0;
    bool is_starved = !memory_may_grow(newest);
    if (store->count == 0 || newest > LIMIT_STACK_STORE_BYTES / GENERATIONS || is_starved) {
        if (store->count == GENERATIONS || (is_starved && store->count > 1))
            forget_oldest(store);
        memmove(store->generations + 1, store->generations, store->count++ * sizeof(struct generation));
        store->generations[0] =
            (struct generation){stack_table_create(), {.value_bytes = PAGE_NUMBERS * sizeof(uint32_t)}};
    }
    struct stack_table *table = stack_table_hold(store->generations[0].table);
    pthread_mutex_unlock(&store->lock);
    return table;
}

void stack_store_put(struct stack_store *store, uint32_t number, const struct stack_table *table, uint32_t node)
{
    uint32_t key = number / PAGE_NUMBERS;
    pthread_mutex_lock(&store->lock);
    for (size_t i = 0; i < store->count; i++)
        if (store->generations[i].table == table)
            ((uint32_t *)intern_set_value_of(&store->generations[i].pages, &key, sizeof key))[number % PAGE_NUMBERS] =
                node;
    pthread_mutex_unlock(&store->lock);
}

size_t stack_store_bytes(struct stack_store *store)
{
    size_t bytes = 0;
    pthread_mutex_lock(&store->lock);
    for (size_t i = 0; i < store->count; i++)
        bytes += generation_bytes(&store->generations[i]);
    pthread_mutex_unlock(&store->lock);
    return bytes;
}

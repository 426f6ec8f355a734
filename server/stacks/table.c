#include "server/stacks/table.h"

#include <string.h>

#include "proto/atomics.h"
#include "proto/code_change.h"
#include "server/base/limits.h"

struct stack_table *stack_table_create(void)
{
    struct stack_table *table = allocate_zeroed(sizeof *table);
    table->references = 1;
    table->failures.value_bytes = sizeof(uint32_t);
    pthread_mutex_init(&table->lock, NULL);
    /* No other node lacks a caller, so any two different locations will do to keep these apart. */
    stack_table_add_node(table, 0, STACK_ROOT);
    stack_table_add_node(table, 0, STACK_CUT);
    return table;
}

struct stack_table *stack_table_hold(struct stack_table *table)
{
    fetch_add(&table->references, 1);
    return table;
}

void stack_table_release(struct stack_table *table)
{
    if (!table || fetch_sub(&table->references, 1) > 1)
        return;
    intern_set_clear(&table->strings);
    intern_set_clear(&table->mappings);
    intern_set_clear(&table->locations);
    intern_set_clear(&table->nodes);
    intern_set_clear(&table->failures);
    pthread_mutex_destroy(&table->lock);
    free(table);
}

size_t stack_table_bytes(const struct stack_table *table)
{
    return intern_set_bytes(&table->strings) + intern_set_bytes(&table->mappings) +
           intern_set_bytes(&table->locations) + intern_set_bytes(&table->nodes) + intern_set_bytes(&table->failures);
}

uint32_t stack_table_add_string(struct stack_table *table, const char *text)
{
    return text && text[0] ? intern_set_add(&table->strings, text, strlen(text) + 1) : 0;
}

uint32_t stack_table_add_mapping(struct stack_table *table, const struct stack_mapping *mapping)
{
    return intern_set_add(&table->mappings, mapping, sizeof *mapping);
}

uint32_t stack_table_add_location(struct stack_table *table, const struct stack_location *location)
{
    return intern_set_add(&table->locations, location, stack_location_bytes(location->line_count));
}

uint32_t stack_table_add_node(struct stack_table *table, uint32_t caller, uint32_t location)
{
    return intern_set_add(&table->nodes, &(struct stack_node){caller, location}, sizeof(struct stack_node));
}

void stack_table_add_failure(struct stack_table *table, uint32_t location, const char *reason)
{
    uint32_t string = stack_table_add_string(table, reason);
    if (string)
        *(uint32_t *)intern_set_value_of(&table->failures, &location, sizeof location) = string;
}

const char *stack_table_failure(const struct stack_table *table, uint32_t location)
{
    uint32_t entry = intern_set_find(&table->failures, &location, sizeof location);
    return entry ? stack_table_string(table, *(const uint32_t *)intern_set_value(&table->failures, entry)) : NULL;
}

const char *stack_location_kind(const struct stack_location *location)
{
    return location->kind == LOCATION_NATIVE ? "native" : code_kind_names[location->kind];
}

struct stack_path stack_table_path(const struct stack_table *table, uint32_t node, uint32_t *locations)
{
    size_t count = 0;
    for (; node > STACK_CUT && count < LIMIT_STACK_FRAMES; node = stack_table_node(table, node)->caller)
        locations[count++] = stack_table_node(table, node)->location;
    return (struct stack_path){count, node != STACK_ROOT};
}

/* ---- Copying ---- */

/* Where the copy's number is kept; 0 until there is one. */
static uint32_t *copy_of(struct stack_copier *copier, const struct stack_table *from, bool is_node, uint32_t number)
{
    uint64_t key[] = {(uintptr_t)from, (uint64_t)number << 1 | is_node};
    copier->copies.value_bytes = sizeof(uint32_t);
    return intern_set_value_of(&copier->copies, key, sizeof key);
}

static void copy_string_number(struct stack_table *to, const struct stack_table *from, uint32_t *number)
{
    *number = stack_table_add_string(to, stack_table_string(from, *number));
}

static uint32_t copy_location(struct stack_table *to, const struct stack_table *from, uint32_t number)
{
    struct stack_location location;
    memcpy(&location, stack_table_location(from, number), intern_set_key_size(&from->locations, number));
    if (location.mapping) {
        struct stack_mapping mapping = *stack_table_mapping(from, location.mapping);
        copy_string_number(to, from, &mapping.path);
        copy_string_number(to, from, &mapping.build_id);
        location.mapping = stack_table_add_mapping(to, &mapping);
    }
    copy_string_number(to, from, &location.module);
    copy_string_number(to, from, &location.tier);
    for (size_t i = 0; i < location.line_count; i++) {
        copy_string_number(to, from, &location.lines[i].function);
        copy_string_number(to, from, &location.lines[i].file);
    }
    uint32_t copy = stack_table_add_location(to, &location);
    stack_table_add_failure(to, copy, stack_table_failure(from, number));
    return copy;
}

static uint32_t copy_path(struct stack_copier *copier, const struct stack_table *from, uint32_t node)
{
    uint32_t locations[LIMIT_STACK_FRAMES];
    struct stack_path path = stack_table_path(from, node, locations);
    uint32_t copy = path.truncated ? STACK_CUT : STACK_ROOT;
    for (size_t i = path.count; i-- > 0;) {
        uint32_t *location = copy_of(copier, from, false, locations[i]);
        if (!*location)
            *location = copy_location(copier->to, from, locations[i]);
        copy = stack_table_add_node(copier->to, copy, *location);
    }
    return copy;
}

/* A table that was freed could be followed by another at its address, which would then be taken for it. */
static void hold_source(struct stack_copier *copier, struct stack_table *from)
{
    for (size_t i = copier->sources.count; i-- > 0;)
        if (copier->sources.items[i] == from)
            return;
    ARRAY_APPEND(&copier->sources, stack_table_hold(from));
}

uint32_t stack_copier_copy(struct stack_copier *copier, struct stack_table *from, uint32_t node)
{
    uint32_t *copy = copy_of(copier, from, true, node);
    if (!*copy) {
        hold_source(copier, from);
        pthread_mutex_lock(&from->lock);
        *copy = copy_path(copier, from, node);
        pthread_mutex_unlock(&from->lock);
    }
    return *copy;
}

void stack_copier_close(struct stack_copier *copier)
{
    for (size_t i = 0; i < copier->sources.count; i++)
        stack_table_release(copier->sources.items[i]);
    free(copier->sources.items);
    intern_set_clear(&copier->copies);
    *copier = (struct stack_copier){0};
}

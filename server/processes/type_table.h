/*
 * What a reader of records keeps about each type of event that it has met. It holds a reference to each, so that an
 * address never comes to mean another type. All zeros is empty. For one thread at a time.
 */
#ifndef SERVER_PROCESSES_TYPE_TABLE_H
#define SERVER_PROCESSES_TYPE_TABLE_H

#include "server/processes/event_type.h"

struct type_table {
    struct type_slot {
        struct event_type *type; /* NULL in a free slot */
        void *value;
    } * slots;
    size_t capacity; /* a power of two */
    size_t count;
};

static inline struct type_slot *type_table_slot(const struct type_table *table, const struct event_type *type)
{
    for (size_t index = (uintptr_t)type * UINT64_C(0x9e3779b97f4a7c15) >> 32;; index++) {
        struct type_slot *slot = &table->slots[index & (table->capacity - 1)];
        if (slot->type == type || !slot->type)
            return slot;
    }
}

/* NULL if it is not there. */
static inline void *type_table_find(const struct type_table *table, const struct event_type *type)
{
    return table->slots ? type_table_slot(table, type)->value : NULL;
}

/* For a type that is not there yet. */
void type_table_add(struct type_table *table, struct event_type *type, void *value);

/* `release` gets each value, unless it is NULL. */
void type_table_clear(struct type_table *table, void (*release)(void *value));

#endif

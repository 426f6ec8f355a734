#include "server/processes/type_table.h"

static void grow(struct type_table *table)
{
    struct type_table old = *table;
    table->capacity = MAX(2 * old.capacity, 32);
    table->slots = allocate_zeroed(table->capacity * sizeof *table->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].type)
            *type_table_slot(table, old.slots[i].type) = old.slots[i];
    free(old.slots);
}

void type_table_add(struct type_table *table, struct event_type *type, void *value)
{
    if (4 * ++table->count > table->capacity)
        grow(table);
    event_type_hold(type);
    *type_table_slot(table, type) = (struct type_slot){type, value};
}

void type_table_clear(struct type_table *table, void (*release)(void *value))
{
    for (size_t i = 0; i < table->capacity; i++) {
        if (table->slots[i].type && release)
            release(table->slots[i].value);
        event_type_release(table->slots[i].type);
    }
    free(table->slots);
    *table = (struct type_table){0};
}

/*
 * Gives each distinct run of bytes a number, from 1 in the order of arrival, and keeps a copy that never moves. All
 * zeros is an empty set. For one thread at a time.
 */
#ifndef SERVER_BASE_INTERN_SET_H
#define SERVER_BASE_INTERN_SET_H

#include "server/base/allocate.h"

struct interned {
    uint8_t *bytes; /* aligned to 8 */
    uint32_t size;
    uint32_t hash;
};

struct intern_set {
    uint32_t value_bytes; /* may be set before the first use: each key then has a value, at first all zeros */
    ARRAY_OF(struct interned) entries;
    uint32_t *slots;
    size_t slot_count;
    ARRAY_OF(uint8_t *) slabs;
    uint8_t *room;
    size_t room_left;
    size_t slab_bytes;
};

#define AUTO_INTERN_SET CLEANUP(intern_set_clear) struct intern_set

uint32_t intern_set_add(struct intern_set *set, const void *key, size_t size);

/* 0 if it is not there. */
uint32_t intern_set_find(const struct intern_set *set, const void *key, size_t size);

/* Empties it, and keeps `value_bytes`. */
void intern_set_clear(struct intern_set *set);

static inline uint32_t intern_set_count(const struct intern_set *set)
{
    return (uint32_t)set->entries.count;
}

static inline const void *intern_set_key(const struct intern_set *set, uint32_t number)
{
    return set->entries.items[number - 1].bytes;
}

static inline size_t intern_set_key_size(const struct intern_set *set, uint32_t number)
{
    return set->entries.items[number - 1].size;
}

static inline void *intern_set_value(const struct intern_set *set, uint32_t number)
{
    return set->entries.items[number - 1].bytes + ROUND_UP(intern_set_key_size(set, number), 8);
}

/* The value of a key, which is added if it is new. */
static inline void *intern_set_value_of(struct intern_set *set, const void *key, size_t size)
{
    return intern_set_value(set, intern_set_add(set, key, size));
}

/* All the memory that it holds. */
static inline size_t intern_set_bytes(const struct intern_set *set)
{
    return set->slab_bytes + set->entries.capacity * sizeof(struct interned) + set->slot_count * sizeof *set->slots;
}

#endif

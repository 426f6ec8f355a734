#include "server/base/intern_set.h"

#include <string.h>
#include <xxhash.h>

#define SMALLEST_SLAB (1 * KIB)
#define LARGEST_SLAB (256 * KIB)

/* The seed is an address that differs from run to run, so that no file can be made of keys that collide. */
static uint32_t hash_of(const void *key, size_t size)
{
    return (uint32_t)XXH3_64bits_withSeed(key, size, (uintptr_t)&hash_of);
}

static uint32_t *find_slot(const struct intern_set *set, const void *key, size_t size, uint32_t hash)
{
    for (size_t i = hash;; i++) {
        uint32_t *slot = &set->slots[i & (set->slot_count - 1)];
        if (!*slot)
            return slot;
        const struct interned *entry = &set->entries.items[*slot - 1];
        if (entry->hash == hash && entry->size == size && memcmp(entry->bytes, key, size) == 0)
            return slot;
    }
}

static void grow_slots(struct intern_set *set)
{
    free(set->slots);
    set->slot_count = MAX(2 * set->slot_count, 32);
    set->slots = allocate_zeroed(set->slot_count * sizeof *set->slots);
    for (uint32_t i = 0; i < set->entries.count; i++) {
        const struct interned *entry = &set->entries.items[i];
        *find_slot(set, entry->bytes, entry->size, entry->hash) = i + 1;
    }
}

static uint8_t *take_room(struct intern_set *set, size_t size)
{
    if (!set->room || set->room_left < size) {
        set->room_left = MAX(size, MIN(set->slab_bytes + SMALLEST_SLAB, LARGEST_SLAB));
        set->room = allocate_zeroed(set->room_left);
        set->slab_bytes += set->room_left;
        ARRAY_APPEND(&set->slabs, set->room);
    }
    set->room += size;
    set->room_left -= size;
    return set->room - size;
}

uint32_t intern_set_add(struct intern_set *set, const void *key, size_t size)
{
    if (2 * set->entries.count >= set->slot_count)
        grow_slots(set);
    uint32_t hash = hash_of(key, size), *slot = find_slot(set, key, size, hash);
    if (!*slot) {
        uint8_t *copy = take_room(set, ROUND_UP(size, 8) + ROUND_UP((size_t)set->value_bytes, 8));
        memcpy(copy, key, size);
        ARRAY_APPEND(&set->entries, ((struct interned){copy, (uint32_t)size, hash}));
        *slot = intern_set_count(set);
    }
    return *slot;
}

uint32_t intern_set_find(const struct intern_set *set, const void *key, size_t size)
{
    return set->slots ? *find_slot(set, key, size, hash_of(key, size)) : 0;
}

void intern_set_clear(struct intern_set *set)
{
    for (size_t i = 0; i < set->slabs.count; i++)
        free(set->slabs.items[i]);
    free(set->slabs.items);
    free(set->entries.items);
    free(set->slots);
    *set = (struct intern_set){.value_bytes = set->value_bytes};
}

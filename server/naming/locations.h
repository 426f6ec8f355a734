/*
 * Turns what is known of an address into a location of a table, and remembers what it has turned. The caller holds the
 * state lock, and the table's.
 */
#ifndef SERVER_NAMING_LOCATIONS_H
#define SERVER_NAMING_LOCATIONS_H

#include "server/native/symbol.h"
#include "server/sampling/sampler.h"
#include "server/stacks/table.h"

struct location_cache {
    size_t references;
    struct stack_table *table;
    struct intern_set known;
    ARRAY_OF(struct native_module *) modules; /* held, since `known` tells them by their addresses */
};

/* Takes over the caller's hold on the table. */
struct location_cache *location_cache_create(struct stack_table *table);
void location_cache_release(struct location_cache *cache);

uint32_t location_of_generated(struct location_cache *cache, const struct code_range *range, uint64_t address,
                               bool uncertain);
uint32_t location_of_named_frame(struct location_cache *cache, const struct sample_frame *frame);
uint32_t location_of_native(struct location_cache *cache, struct native_place place, uint64_t address,
                            const struct native_symbol *symbol);
uint32_t location_of_unknown(struct location_cache *cache, uint64_t address, bool uncertain);

/* What location_of_native gave or, with no module, location_of_unknown; else 0. */
uint32_t location_find(const struct location_cache *cache, struct native_place place, uint64_t address);

#endif

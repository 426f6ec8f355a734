/* What the kinds of a PGO schema mean, where its entries lie, and when one schema is a part of another. Any thread. */
#ifndef PROTO_PGO_SCHEMA_H
#define PROTO_PGO_SCHEMA_H

#include "include/ringside.h"
#include "proto/basics.h"

#define PGO_MAX_LAYOUT_BYTES INT32_MAX

enum pgo_role {
    PGO_UNKNOWN,
    PGO_NOTE, /* has no elements */
    PGO_BLOCK,
    PGO_EDGE,
    PGO_TABLE_COUNT,
    PGO_TABLE,
    PGO_LIKELY,
};

/* What a histogram is of. */
enum pgo_subject {
    PGO_VALUES,
    PGO_TYPES,
    PGO_METHODS,
};

enum pgo_role pgo_role_of(uint32_t kind);
enum pgo_subject pgo_subject_of(uint32_t kind);
size_t pgo_element_bytes(uint32_t kind);

static inline bool pgo_holds_counters(uint32_t kind)
{
    enum pgo_role role = pgo_role_of(kind);
    return role == PGO_BLOCK || role == PGO_EDGE || role == PGO_TABLE_COUNT;
}

static inline bool pgo_holds_samples(uint32_t kind)
{
    return pgo_role_of(kind) == PGO_TABLE || pgo_role_of(kind) == PGO_LIKELY;
}

/* Returns as ringside_pgo_layout does, and fills in nothing. */
ssize_t pgo_schema_size(const struct ringside_pgo_entry *schema, size_t entries);

/* As ringside_pgo_layout. */
ssize_t pgo_schema_lay_out(struct ringside_pgo_entry *schema, size_t entries);

/* An order in which entries that differ only in their offsets are equal. */
int pgo_entry_compare(const struct ringside_pgo_entry *one, const struct ringside_pgo_entry *other);

/*
 * Whether every entry of `part` stands in `whole`, in order, and each table with the same count before it. If so,
 * `places` has the index of each in `whole`. Both schemas are valid.
 */
bool pgo_schema_is_part(const struct ringside_pgo_entry *part, size_t part_entries,
                        const struct ringside_pgo_entry *whole, size_t whole_entries, size_t *places);

#endif

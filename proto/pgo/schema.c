#include "proto/pgo/schema.h"

#include <errno.h>

#define ELEMENT_MASK 0xF
#define ALIGNMENT_MASK 0x30

_Static_assert(sizeof(void *) == sizeof(uint64_t), "a handle takes 8 bytes");

enum pgo_role pgo_role_of(uint32_t kind)
{
    switch (kind) {
    case RINGSIDE_PGO_VERSION:
    case RINGSIDE_PGO_RUNS:
        return PGO_NOTE;
    case RINGSIDE_PGO_BLOCK_COUNT_32:
    case RINGSIDE_PGO_BLOCK_COUNT_64:
        return PGO_BLOCK;
    case RINGSIDE_PGO_EDGE_COUNT_32:
    case RINGSIDE_PGO_EDGE_COUNT_64:
        return PGO_EDGE;
    case RINGSIDE_PGO_HANDLE_COUNT_32:
    case RINGSIDE_PGO_HANDLE_COUNT_64:
    case RINGSIDE_PGO_VALUE_COUNT_32:
    case RINGSIDE_PGO_VALUE_COUNT_64:
        return PGO_TABLE_COUNT;
    case RINGSIDE_PGO_TYPE_TABLE:
    case RINGSIDE_PGO_METHOD_TABLE:
    case RINGSIDE_PGO_VALUE_TABLE:
        return PGO_TABLE;
    case RINGSIDE_PGO_LIKELY_TYPE:
    case RINGSIDE_PGO_LIKELY_METHOD:
        return PGO_LIKELY;
    default:
        return PGO_UNKNOWN;
    }
}

enum pgo_subject pgo_subject_of(uint32_t kind)
{
    return (kind & ELEMENT_MASK) == 3 ? PGO_TYPES : (kind & ELEMENT_MASK) == 4 ? PGO_METHODS : PGO_VALUES;
}

size_t pgo_element_bytes(uint32_t kind)
{
    return (kind & ELEMENT_MASK) == 0 ? 0 : (kind & ELEMENT_MASK) == 1 ? 4 : 8;
}

static bool is_count_of(const struct ringside_pgo_entry *count, const struct ringside_pgo_entry *table)
{
    bool counts_values = count->kind == RINGSIDE_PGO_VALUE_COUNT_32 || count->kind == RINGSIDE_PGO_VALUE_COUNT_64;
    return pgo_role_of(count->kind) == PGO_TABLE_COUNT && count->count > 0 &&
           counts_values == (table->kind == RINGSIDE_PGO_VALUE_TABLE);
}

/* Returns the entry's offset, and moves `end` past it. */
static size_t place(const struct ringside_pgo_entry *entry, size_t *end)
{
    size_t element = pgo_element_bytes(entry->kind), bytes = element * entry->count;
    size_t alignment = (entry->kind & ALIGNMENT_MASK) > 0x10 ? 8 : element;
    size_t offset = bytes ? ROUND_UP(*end, alignment) : *end;
    *end = offset + bytes;
    return offset;
}

ssize_t pgo_schema_size(const struct ringside_pgo_entry *schema, size_t entries)
{
    if (!schema && entries > 0)
        return -EINVAL;
    size_t end = 0;
    for (size_t i = 0; i < entries; i++) {
        enum pgo_role role = pgo_role_of(schema[i].kind);
        if (role == PGO_UNKNOWN || (role == PGO_TABLE && (i == 0 || !is_count_of(&schema[i - 1], &schema[i]))))
            return -EINVAL;
        place(&schema[i], &end);
        if (end > PGO_MAX_LAYOUT_BYTES)
            return -EOVERFLOW;
    }
    return (ssize_t)end;
}

ssize_t pgo_schema_lay_out(struct ringside_pgo_entry *schema, size_t entries)
{
    ssize_t size = pgo_schema_size(schema, entries);
    for (size_t i = 0, end = 0; size >= 0 && i < entries; i++)
        schema[i].offset = place(&schema[i], &end);
    return size;
}

int pgo_entry_compare(const struct ringside_pgo_entry *one, const struct ringside_pgo_entry *other)
{
    return memcmp(one, other, offsetof(struct ringside_pgo_entry, offset));
}

/* 2 at the count of a histogram, else 1. */
static size_t unit_at(const struct ringside_pgo_entry *schema, size_t entries, size_t index)
{
    return index + 1 < entries && pgo_role_of(schema[index + 1].kind) == PGO_TABLE ? 2 : 1;
}

bool pgo_schema_is_part(const struct ringside_pgo_entry *part, size_t part_entries,
                        const struct ringside_pgo_entry *whole, size_t whole_entries, size_t *places)
{
    size_t found = 0;
    for (size_t at = 0, unit; at < whole_entries && found < part_entries; at += unit) {
        unit = unit_at(whole, whole_entries, at);
        if (unit != unit_at(part, part_entries, found) || pgo_entry_compare(&whole[at], &part[found]) != 0 ||
            (unit == 2 && pgo_entry_compare(&whole[at + 1], &part[found + 1]) != 0))
            continue;
        for (size_t i = 0; i < unit; i++)
            places[found++] = at + i;
    }
    return found == part_entries;
}

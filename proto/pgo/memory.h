/*
 * The memfd that holds a process's PGO counters: a header, and then records that are only ever appended. The agent
 * writes a record whole before it moves `end` past it, and after that only the counters change. The server only reads.
 */
#ifndef PROTO_PGO_MEMORY_H
#define PROTO_PGO_MEMORY_H

#include "proto/pgo/schema.h"

#define PGO_MEMORY_MIN_BYTES (64 * KIB)
#define PGO_MEMORY_DEFAULT_BYTES (64 * MIB)
#define PGO_MEMORY_MAX_BYTES (256 * MIB)
#define PGO_RECORD_MAX_BYTES (16 * MIB)

struct pgo_header {
    uint64_t end;
    uint64_t refused; /* methods and names that found no room */
    uint64_t reserved[6];
};

/* A reader steps over a type that it does not know. */
enum pgo_record_type {
    PGO_RECORD_METHOD = 1,
    PGO_RECORD_TYPE_NAME = 2,
    PGO_RECORD_METHOD_NAME = 3,
};

/* Followed by the name; for a method, then by its entries less their offsets, and its counters as laid out. */
struct pgo_record {
    uint32_t type;
    uint32_t bytes; /* of it all; a multiple of 8 */
    uint64_t id;    /* of the method, or the handle that is named */
    uint64_t code_hash;
    uint32_t name_bytes; /* with a NUL, and padded to a multiple of 8 */
    uint32_t entries;
};

#define PGO_STORED_ENTRY_BYTES offsetof(struct ringside_pgo_entry, offset)

static inline size_t pgo_record_schema_offset(const struct pgo_record *record)
{
    return sizeof *record + record->name_bytes;
}

static inline size_t pgo_record_counters_offset(const struct pgo_record *record)
{
    return pgo_record_schema_offset(record) + record->entries * PGO_STORED_ENTRY_BYTES;
}

#endif

#include "agent/schema_store.h"

#include "agent/counters.h"
#include "agent/host.h"
#include "agent/memory.h"

#define BUCKETS 1024

struct stored_schema {
    struct stored_schema *next_in_bucket;
    uint32_t offset; /* in the schema area */
    uint32_t size;
    uint8_t *bytes; /* they follow the fields */
    struct schema_entry entry;
    struct ringside_field fields[];
};

static struct stored_schema *buckets[BUCKETS];
static uint32_t total_bytes;
static uint16_t next_type = TYPE_FIRST_SCHEMA;

static void copy_out(struct shared_header *header, const struct stored_schema *stored)
{
    memcpy(header->schemas + stored->offset, stored->bytes, stored->size);
}

void schema_store_publish_all(void)
{
    struct shared_header *header = memory_current()->header;
    for (size_t i = 0; i < BUCKETS; i++)
        for (const struct stored_schema *stored = buckets[i]; stored; stored = stored->next_in_bucket)
            copy_out(header, stored);
    store_release(&header->schema_bytes, total_bytes);
}

static void append(struct stored_schema *stored, struct stored_schema **bucket)
{
    stored->next_in_bucket = *bucket;
    stored->offset = total_bytes;
    schema_read(&(struct byte_reader){stored->bytes, stored->size, false}, &stored->entry.schema, stored->fields);
    stored->entry.type = next_type++;
    *bucket = stored;
    total_bytes += stored->size;
    struct shared_memory *memory = memory_current();
    if (memory) {
        copy_out(memory->header, stored);
        store_release(&memory->header->schema_bytes, total_bytes);
    }
}

int schema_store_add(const struct schema *schema, const struct schema_entry **entry)
{
    int error = schema_check(schema);
    if (error)
        return error;
    size_t size = schema_size(schema);
    struct stored_schema *stored = calloc(1, sizeof *stored + schema->field_count * sizeof stored->fields[0] + size);
    if (!stored)
        return -ENOMEM;
    stored->size = (uint32_t)size;
    stored->bytes = (uint8_t *)(stored->fields + schema->field_count);
    schema_write(schema, stored->bytes);

    struct stored_schema **bucket = &buckets[hash_bytes(stored->bytes, size) % BUCKETS];
    const struct stored_schema *twin = *bucket;
    while (twin && (twin->size != size || memcmp(twin->bytes, stored->bytes, size) != 0))
        twin = twin->next_in_bucket;
    bool fits = next_type < TYPE_LIMIT && total_bytes + size <= SCHEMA_AREA_BYTES;
    if (twin || !fits ||
        (role_reading_field(schema->role) && !counters_add_column(schema->role, &stored->entry.column))) {
        free(stored);
        *entry = twin ? &twin->entry : NULL;
        return twin ? 0 : -ENOSPC;
    }
    append(stored, bucket);
    *entry = &stored->entry;
    return 0;
}

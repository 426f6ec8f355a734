/*
 * An event's description as bytes, and its payload.
 *
 *   u32 id | u64 keywords | u8 level | u8 field count | provider NUL | name NUL | for each field: u8 type, name NUL
 */
#ifndef PROTO_SCHEMA_H
#define PROTO_SCHEMA_H

#include "agent/ringside.h"
#include "proto/bytes.h"

#define NULL_LENGTH UINT32_MAX

#define CODE_PROVIDER "Ringside-Code"

/* A view: the strings belong to the bytes that it was read from. */
struct schema {
    const char *provider;
    const char *name;
    uint32_t id;
    enum ringside_level level;
    uint64_t keywords;
    size_t field_count;
    const struct ringside_field *fields;
};

/* 0, or why the schema cannot be stored: -EINVAL, -ENAMETOOLONG or -E2BIG. */
int schema_check(const struct schema *schema);
int schema_check_name(const char *name);

size_t schema_size(const struct schema *schema);
void schema_write(const struct schema *schema, uint8_t *bytes);
bool schema_read(struct byte_reader *reader, struct schema *schema, struct ringside_field fields[RINGSIDE_MAX_FIELDS]);

/* Whether the payload is exactly the schema's fields. It reads each length once, so the bytes may be shared. */
bool schema_fits_payload(const struct schema *schema, const void *payload, size_t size);

const char *field_type_name(enum ringside_type type);

/* 0 for `str` and `bytes`. */
size_t field_type_size(enum ringside_type type);

/* "critical" to "verbose", by level. The first is NULL. */
extern const char *const level_names[RINGSIDE_LEVEL_VERBOSE + 1];

#endif

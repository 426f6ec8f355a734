/*
 * An event's description as bytes, and its payload.
 *
 *   u32 id | u64 keywords | u8 level + 16 * role + 128 * clock | u8 field count | provider NUL | name NUL
 *   for each field: u8 type | name NUL
 */
#ifndef PROTO_SCHEMA_H
#define PROTO_SCHEMA_H

#include "include/ringside.h"
#include "proto/bytes.h"

#define NULL_LENGTH UINT32_MAX

#define CODE_PROVIDER "Ringside-Code"

enum event_role {
    ROLE_EVENT = RINGSIDE_ROLE_EVENT,
    ROLE_SPAN = RINGSIDE_ROLE_SPAN,       /* each record begins or ends one */
    ROLE_COUNTER = RINGSIDE_ROLE_COUNTER, /* each record is a reading of a total, in the u64 `value` */
    ROLE_GAUGE = RINGSIDE_ROLE_GAUGE,     /* the same, of a level, in the f64 `value` */
};

/* A view: the strings belong to the bytes that it was read from. */
struct schema {
    const char *provider;
    const char *name;
    uint32_t id;
    enum ringside_level level;
    uint64_t keywords;
    size_t field_count;
    const struct ringside_field *fields;
    enum event_role role;
    enum ringside_clock clock;
};

/* 0, or why the schema cannot be stored: -EINVAL, -ENAMETOOLONG or -E2BIG. */
int schema_check(const struct schema *schema);
int schema_check_name(const char *name);

size_t schema_size(const struct schema *schema);
void schema_write(const struct schema *schema, uint8_t *bytes);

/* `fields` has room for RINGSIDE_MAX_FIELDS, unless their number is known. */
bool schema_read(struct byte_reader *reader, struct schema *schema, struct ringside_field *fields);

/* Whether the payload is exactly the schema's fields. It reads each length once, so the bytes may be shared. */
bool schema_fits_payload(const struct schema *schema, const void *payload, size_t size);

const char *field_type_name(enum ringside_type type);

/* 0 for `str` and `bytes`. */
size_t field_type_size(enum ringside_type type);

/* "critical" to "verbose", by level. The first is NULL. */
extern const char *const level_names[RINGSIDE_LEVEL_VERBOSE + 1];

/* "event" to "gauge", by role. */
extern const char *const role_names[ROLE_GAUGE + 1];

/* "precise" and "coarse", by clock. */
extern const char *const clock_names[RINGSIDE_CLOCK_COARSE + 1];

/* The one field of a counter's or a gauge's readings; NULL for the other roles. */
const struct ringside_field *role_reading_field(enum event_role role);

#define UNDECODABLE_NO_SCHEMA "the agent could not store this event's schema"
#define UNDECODABLE_MISFIT "the payload does not fit the event's fields"

#endif

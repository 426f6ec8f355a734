/*
 * A kind of record from one process, with all that it takes to decode one. Logs hold references to the types in them,
 * so their records stay readable after the process is forgotten. Any thread may hold and release one.
 */
#ifndef SERVER_PROCESSES_EVENT_TYPE_H
#define SERVER_PROCESSES_EVENT_TYPE_H

#include "proto/code_events.h"
#include "proto/shared_memory.h"
#include "server/processes/origin.h"

/* Every process has these. They take numbers that no agent uses for its own. */
enum builtin_type {
    BUILTIN_NO_SCHEMA = TYPE_NO_SCHEMA,
    BUILTIN_LOST, /* the payload is a u64 count */
    BUILTIN_CODE_LOAD,
    BUILTIN_CODE_UNLOAD,
    BUILTIN_CODE_MOVE,
    BUILTIN_CODE_PRESENT,
    BUILTIN_CODE_RUNDOWN_COMPLETE,
    BUILTIN_END,
};

#define VARIABLE_SIZE SIZE_MAX

struct event_type {
    uint32_t references;
    uint32_t number;
    struct origin *origin;
    struct schema schema;
    size_t fixed_size;       /* of every payload, or VARIABLE_SIZE */
    struct encoder *encoder; /* one allocation, made when it is first needed */
};

/* Copies the schema. */
struct event_type *event_type_create(uint32_t number, const struct schema *schema, struct origin *origin);
void event_type_hold(struct event_type *type);
void event_type_release(struct event_type *type);

/* NULL for a number that is no builtin type. */
const struct schema *builtin_schema(uint32_t number);

static inline bool event_type_fits_payload(const struct event_type *type, const void *payload, size_t size)
{
    if (type->fixed_size != VARIABLE_SIZE)
        return size == type->fixed_size;
    return type->number != BUILTIN_NO_SCHEMA && schema_fits_payload(&type->schema, payload, size);
}

#endif

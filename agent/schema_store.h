/* The schemas of all events that this process ever had, by type number. The caller holds the agent's lock. */
#ifndef AGENT_SCHEMA_STORE_H
#define AGENT_SCHEMA_STORE_H

#include "proto/schema.h"

/* It never changes, and lasts as long as the process. */
struct schema_entry {
    struct schema schema;
    uint16_t type;
    uint16_t column; /* of a counter's or a gauge's cells */
};

/*
 * Returns 0 or a negative errno. An equal schema gets the same entry, so a plug-in may be loaded any number of times.
 * The schema is in shared memory before this returns.
 */
int schema_store_add(const struct schema *schema, const struct schema_entry **entry);

/* Copies all the schemas into new shared memory. */
void schema_store_publish_all(void);

#endif

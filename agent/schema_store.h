/* The schemas of all events that this process ever had, by type number. The caller holds the agent's lock. */
#ifndef AGENT_SCHEMA_STORE_H
#define AGENT_SCHEMA_STORE_H

#include "proto/schema.h"

/*
 * Returns the schema's type, or a negative errno. An equal schema gets the same type, so a plug-in may be loaded any
 * number of times. The schema is in shared memory before this returns.
 */
int schema_store_add(const struct schema *schema);

/* Copies all the schemas into new shared memory. */
void schema_store_publish_all(void);

#endif

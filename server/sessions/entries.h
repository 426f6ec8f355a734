/* The entries of a session's `providers`, from and to JSON. */
#ifndef SERVER_SESSIONS_ENTRIES_H
#define SERVER_SESSIONS_ENTRIES_H

#include "server/sessions/spec.h"

/* The name's is first, and NULL is last. */
extern const char *const entry_keys[];

/* Adds to the spec's rules and gates, also when it fails. NULL is one entry that takes all. `spec->wait` must be set.
 */
bool entries_parse(struct session_spec *spec, const cJSON *providers, struct error *error);

/* Adds one entry from the members of any object, whose keys the caller checks. `name_key` holds the provider's name. */
bool entries_add(struct session_spec *spec, const char *within, const cJSON *entry, const char *name_key,
                 struct error *error);

void entries_clear(struct session_spec *spec);

/* Exchanges those of two specs. */
void entries_swap(struct session_spec *spec, struct session_spec *other);

/* Those of one entry, into an object that has been begun. */
void entries_write_members(struct buffer *json, const struct session_spec *spec, size_t index, const char *name_key);

/* The member `providers`. */
void entries_write(struct buffer *json, const struct session_spec *spec);

#endif

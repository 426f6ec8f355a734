/*
 * The sessions and triggers of a config file. Each section becomes the body that the API would be given, and is parsed
 * by the same code; an error is then led back to its line. For the loop's thread.
 */
#ifndef SERVER_CONFIG_SECTIONS_H
#define SERVER_CONFIG_SECTIONS_H

#include "server/config/file.h"
#include "server/triggers/spec.h"

bool config_parse_session(const struct config_file *file, const struct config_section *section,
                          struct session_spec *spec, struct error *error);
bool config_parse_trigger(const struct config_file *file, const struct config_section *section,
                          struct trigger_spec *spec, struct error *error);

/* Parses either kind, and adds what it says to an open array. */
bool config_describe(struct buffer *json, const struct config_file *file, const struct config_section *section,
                     struct error *error);

/* Always false. `keys` ends in NULL. */
bool config_fail_on_key(const struct config_file *file, const struct config_entry *entry, const char *const *keys,
                        struct error *error);

#endif

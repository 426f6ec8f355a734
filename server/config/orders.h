/* The sessions and triggers that the config file has started. For the loop's thread, holding the state lock. */
#ifndef SERVER_CONFIG_ORDERS_H
#define SERVER_CONFIG_ORDERS_H

#include "server/config/file.h"

/* Whether the server has room for the file's sections, and their names are free. The sections must be valid. */
bool orders_check(const struct config_file *file, uint64_t max_sessions, struct error *error);

/*
 * Ends those that the file no longer has, or has changed, and starts those that are missing. The others go on
 * undisturbed, and a session that is ended keeps its records. Each change is listed in `changes`. One that cannot be
 * started does not hold up the rest, and is tried again by the next call.
 */
bool orders_follow(const struct config_file *file, struct buffer *changes, struct error *error);

#endif

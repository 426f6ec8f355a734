/* A profile in a terminal. */
#ifndef SERVER_CLI_PROFILE_TABLE_H
#define SERVER_CLI_PROFILE_TABLE_H

#include "server/json/reader.h"

/* `profile` is of the schema `Profile`. Prints its figures, and the functions with the most time of their own. */
void profile_print_table(const cJSON *profile, size_t most_rows);

#endif

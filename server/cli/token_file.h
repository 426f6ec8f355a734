/*
 * A generated token lives in DATA_DIR/token, so it survives restarts. While a server runs, a copy stands in the user's
 * runtime folder under its port, so that the same user's commands find it by the URL alone.
 */
#ifndef SERVER_CLI_TOKEN_FILE_H
#define SERVER_CLI_TOKEN_FILE_H

#include "server/base/error.h"

/* These return a token to be freed, or NULL. `data_dir` may be NULL, for the default. */
char *token_load_or_create(const char *data_dir, struct error *error);

/* For a client: RINGSIDE_TOKEN, else that of `data_dir` if one is given, else of the server on `port`, or the default.
 */
char *token_find(const char *data_dir, unsigned port, struct error *error);

void token_publish(const char *token, unsigned port);
void token_withdraw(unsigned port);

#endif

/* The push to Pyroscope that the server's options ask for. For the loop's thread. */
#ifndef SERVER_CLI_SERVE_PUSH_H
#define SERVER_CLI_SERVE_PUSH_H

#include "server/config/options.h"

bool serve_push_check(const struct server_options *options, struct error *error);

/* Starts it, ends it, or replaces it if the options have changed. Needs the state lock. */
bool serve_push_follow(const struct server_options *options, bool have_changed, struct error *error);

#endif

/* Checking the server's settings and putting them in force, at the start and on SIGHUP. For the loop's thread. */
#ifndef SERVER_CLI_SERVE_SETTINGS_H
#define SERVER_CLI_SERVE_SETTINGS_H

#include "server/cli/serve_options.h"
#include "server/config/settings.h"

/* Reads and checks all that can be without changing anything. Needs the loop. They are never freed. NULL on error. */
const struct settings *serve_settings_load(const struct serve_arguments *given, struct error *error);

/* Opens the log, and sets the limits. */
void serve_settings_begin(void);

/* Starts the push, the sessions and the triggers. */
bool serve_settings_start_orders(struct error *error);

/* Reads them again, and changes what can be changed. If they are not valid, the running ones stay. */
void serve_settings_reload(void);

#endif

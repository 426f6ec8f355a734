/* Puts in force the options that say who may use the server. For the loop's thread, with no lock held. */
#ifndef SERVER_CLI_SERVE_ACCESS_H
#define SERVER_CLI_SERVE_ACCESS_H

#include "server/config/options.h"
#include "server/http/listen.h"

/* Checks them, with the files that they name. It changes nothing. */
bool serve_access_check(const struct server_options *options, struct error *error);

/* Generates a token if no admin's was given. The listener must outlive the server. Keeps pointers into the options. */
bool serve_access_start(const struct server_options *options, const struct http_listener *listener,
                        struct error *error);

/* Once the server is sure to run: leaves a generated token where this user's commands find it. */
void serve_access_publish(void);

/* For options that were checked: the part of a reload that can fail, and then the rest, which reads the files again. */
bool serve_access_prepare(const struct server_options *options, struct error *error);
void serve_access_reload(const struct server_options *options);

/* NULL unless the token is a generated one. */
const char *serve_access_generated_token(void);

/* After the HTTP server and the agents' socket have closed. */
void serve_access_stop(void);

#endif

/* From a request's method and path to its route and parameters. */
#ifndef SERVER_HTTP_ROUTER_H
#define SERVER_HTTP_ROUTER_H

#include "server/http/routes.h"

/* NULL if there is none. `path` is still escaped. */
const struct route *router_find(const char *method, const char *path);

/* Fills in the request's route, parameters and query. False if it has replied, as it does when `route` is NULL. */
bool router_bind(struct request *request, const struct route *route, const char *method, const char *path);

size_t route_body_limit(const struct route *route);

#endif

/* What a read-only token may do. The table of routes says it for each route. For the loop's thread. */
#ifndef SERVER_HTTP_ROLES_H
#define SERVER_HTTP_ROLES_H

#include "server/http/routes.h"

/* The least role that may use the route. */
enum token_role role_for_route(const struct route *route);

/* Replies, and returns false, if the request's role may not use its route. */
bool role_check_route(struct request *request);

/* These are false, with `request->error` set, if it may not. They need the state lock. */
bool role_may_start(struct request *request, const struct session_spec *spec);
bool role_may_use(struct request *request, const struct session *session);

/* For the `owner` of a session that the request starts. */
uint64_t role_owner(const struct request *request);

#endif

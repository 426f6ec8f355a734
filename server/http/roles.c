#include "server/http/roles.h"

#include "server/http/reply.h"

enum token_role role_for_route(const struct route *route)
{
    if (route->flags & ROUTE_PUBLIC)
        return TOKEN_NONE;
    return route->access == ROUTE_ADMIN || route->access == ROUTE_READS_URLS ? TOKEN_ADMIN : TOKEN_READ_ONLY;
}

bool role_check_route(struct request *request)
{
    const struct route *route = request->route;
    if (request->token.role >= role_for_route(route))
        return true;
    reply_problem(request, MHD_HTTP_FORBIDDEN, "the token is read-only, and %s %s needs an admin's", route->method,
                  route->path);
    return false;
}

uint64_t role_owner(const struct request *request)
{
    return request->token.role == TOKEN_ADMIN ? 0 : request->token.id;
}

static size_t count_sessions_of(uint64_t owner)
{
    size_t count = 0;
    const struct session *session;
    TAILQ_FOREACH (session, sessions_all(), link)
        count += session->owner == owner;
    return count;
}

/* Its sessions leave nothing behind, and cannot make a host wait. */
bool role_may_start(struct request *request, const struct session_spec *spec)
{
    struct error *error = &request->error;
    if (request->token.role == TOKEN_ADMIN)
        return true;
    if (spec->store != STORE_MEMORY)
        return fail(error, ERROR_FORBIDDEN, "store: the token is read-only, so its sessions stay in memory");
    if (spec->wait > 0)
        return fail(error, ERROR_FORBIDDEN, "wait: the token is read-only, so its sessions cannot make writers wait");
    if (spec->max_bytes > LIMIT_READ_ONLY_SESSION_BYTES)
        return fail(error, ERROR_FORBIDDEN, "max_bytes: the token is read-only, so its sessions hold at most %dM",
                    (int)(LIMIT_READ_ONLY_SESSION_BYTES / MIB));
    if (!spec->transient && (spec->idle_timeout == 0 || spec->idle_timeout > LIMIT_READ_ONLY_IDLE_TIMEOUT))
        return fail(error, ERROR_FORBIDDEN, "idle_timeout: the token is read-only, so give one of at most %dm",
                    (int)(LIMIT_READ_ONLY_IDLE_TIMEOUT / (60 * SECOND)));
    return count_sessions_of(role_owner(request)) < LIMIT_READ_ONLY_SESSIONS ||
           fail(error, ERROR_LIMIT, "the token is read-only, and has its %d sessions and live streams; end one",
                LIMIT_READ_ONLY_SESSIONS);
}

bool role_may_use(struct request *request, const struct session *session)
{
    return request->token.role == TOKEN_ADMIN || request->route->access != ROUTE_OWN_SESSION ||
           session->owner == role_owner(request) ||
           fail(&request->error, ERROR_FORBIDDEN,
                "the token is read-only, so it may change only the sessions that it has started");
}

#include "server/http/admission.h"

#include <inttypes.h>

#include "server/base/limit_table.h"
#include "server/http/connection.h"
#include "server/http/reply.h"
#include "server/http/routes.h"

/* A list of addresses takes about so many times its text, once it is parsed and answered. */
#define BODY_EXPANSION 8

#define LARGE_REPLY_BYTES (1 * MIB)

/* A token's requests are spaced evenly in thought, and may run a second ahead of that. */
struct pace {
    uint64_t token;
    int64_t busy_until; /* CLOCK_MONOTONIC; once that has passed, the entry is free */
};

/* Two files of tokens, the variable's, and those who have none. */
static struct pace paces[2 * LIMIT_TOKENS + 2];
static size_t pace_count;

static struct pace *pace_of(uint64_t token, int64_t now)
{
    struct pace *idlest = paces;
    for (struct pace *pace = paces; pace < paces + pace_count; pace++) {
        if (pace->token == token)
            return pace;
        idlest = pace->busy_until < idlest->busy_until ? pace : idlest;
    }
    if (pace_count == 0 || (idlest->busy_until > now && pace_count < COUNT_OF(paces)))
        idlest = &paces[pace_count++];
    *idlest = (struct pace){token, now};
    return idlest;
}

static bool check_rate(struct request *request)
{
    struct pace *pace = pace_of(request->token.id, request->began);
    int64_t busy_until = MAX(pace->busy_until, request->began) + SECOND / (int64_t)limits.request_rate;
    if (busy_until - request->began <= SECOND) {
        pace->busy_until = busy_until;
        return true;
    }
    refusal_count(REFUSAL_REQUEST_RATE);
    reply_problem(request, MHD_HTTP_TOO_MANY_REQUESTS,
                  "this token makes more than %" PRIu64 " requests a second; slow down, or raise --max-request-rate",
                  limits.request_rate);
    reply_add_header(request, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    return false;
}

static bool check_place(struct request *request)
{
    if (connection_has_place(request))
        return true;
    refusal_count(REFUSAL_CONNECTIONS);
    reply_problem(request, MHD_HTTP_TOO_MANY_REQUESTS,
                  "there are %" PRIu64 " connections already; close one, or raise --%s", limit_on_connections(),
                  limit_on_connections() < limits.connections ? "memory-budget" : "max-connections");
    return false;
}

/* What an operator needs to see why the server is full, and to empty it. */
static bool is_vital(const struct route *route)
{
    static request_step *const vital[] = {handle_server,  handle_limits,       handle_metrics,
                                          handle_resume,  handle_processes,    handle_sessions,
                                          handle_session, handle_stop_session, handle_stop_collection};
    for (size_t i = 0; i < COUNT_OF(vital); i++)
        if (route->handle == vital[i])
            return true;
    return (route->flags & ROUTE_PUBLIC) || strcmp(route->method, "DELETE") == 0;
}

static bool check_memory(struct request *request)
{
    const struct route *route = request->route;
    /* A snapshot moves a log to the disk, which is a way to save it and then make room. */
    bool is_new_work =
        (route->status == MHD_HTTP_CREATED && route->handle != handle_snapshot) || route->access == ROUTE_OBSERVES;
    if (memory_admit(is_new_work ? MEMORY_WORK : MEMORY_REPLIES, 0, is_new_work ? "new work" : "a request",
                     &request->error))
        return true;
    reply_error(request);
    return false;
}

bool admission_check_head(struct request *request)
{
    const struct route *route = request->route;
    if (route->handle == handle_health || route->handle == handle_readiness)
        return true;
    return check_rate(request) && (is_vital(route) || (check_place(request) && check_memory(request)));
}

void admission_keep_body(struct request *request, const char *bytes, size_t size)
{
    bool is_whole = request->body.length + size == request->body_bytes;
    if (is_whole && (request->body_bytes <= LIMIT_BODY_BYTES ||
                     memory_admit(MEMORY_REPLIES, BODY_EXPANSION * request->body_bytes,
                                  "this body, with what is made of it,", &request->error)))
        buffer_append(&request->body, bytes, size);
    else
        buffer_free(&request->body);
}

bool admission_check_body(struct request *request)
{
    if (request->route->receive || request->body.length == request->body_bytes)
        return true;
    reply_error(request);
    return false;
}

bool admission_check_reply(struct request *request, size_t bytes)
{
    /* Whoever has changed something must hear that. */
    if (bytes < LARGE_REPLY_BYTES || is_vital(request->route) || request->route->status == MHD_HTTP_CREATED ||
        memory_admit(MEMORY_REPLIES, 0, "this reply", &request->error))
        return true;
    reply_error(request);
    return false;
}

#include "server/http/router.h"

#include "server/base/limits.h"
#include "server/http/reply.h"

#define MAX_QUERY_PAIRS (LIMIT_SESSION_PROVIDERS + 16)

struct part {
    const char *text;
    size_t length;
};

static bool path_matches(const char *pattern, const char *path, struct part parts[MAX_PATH_PARAMETERS])
{
    while (*pattern) {
        if (*pattern == '{') {
            *parts = (struct part){path, strcspn(path, "/")};
            if (parts->length == 0)
                return false;
            path += parts++->length;
            pattern += strcspn(pattern, "/");
        } else if (*pattern++ != *path++) {
            return false;
        }
    }
    return *path == '\0';
}

const struct route *router_find(const char *method, const char *path)
{
    struct part parts[MAX_PATH_PARAMETERS];
    if (strcmp(method, "HEAD") == 0)
        method = "GET";
    for (size_t i = 0; i < route_count; i++)
        if (strcmp(routes[i].method, method) == 0 && path_matches(routes[i].path, path, parts))
            return &routes[i];
    return NULL;
}

static void reply_no_route(struct request *request, const char *method, const char *path)
{
    AUTO_BUFFER allowed = {0};
    struct part parts[MAX_PATH_PARAMETERS];
    for (size_t i = 0; i < route_count; i++)
        if (path_matches(routes[i].path, path, parts))
            buffer_printf(&allowed, "%s%s", allowed.length ? ", " : "", routes[i].method);
    if (allowed.length == 0) {
        reply_problem(request, MHD_HTTP_NOT_FOUND, "there is no route %.200s; /openapi.json lists them", path);
        return;
    }
    reply_problem(request, MHD_HTTP_METHOD_NOT_ALLOWED, "%.200s does not take %.20s; use %s", path, method,
                  buffer_text(&allowed));
    reply_add_header(request, MHD_HTTP_HEADER_ALLOW, buffer_text(&allowed));
}

/* A NUL would cut the text short, and make it mean something else. */
static bool decode(struct request *request, struct part part, char **text)
{
    *text = format_string("%.*s", (int)part.length, part.text);
    size_t length = MHD_http_unescape(*text);
    return length == strlen(*text) || fail(&request->error, ERROR_INVALID, "the URL holds a NUL character");
}

static bool check_query_name(struct request *request, const char *name)
{
    AUTO_BUFFER known = {0};
    for (const struct query_parameter *const *at = request->route->query; at && *at; at++) {
        if (strcmp((*at)->name, name) == 0)
            return (*at)->repeatable || !request_query(request, name) ||
                   fail(&request->error, ERROR_INVALID, "%s: the parameter stands twice", name);
        buffer_printf(&known, "%s%s", known.length ? ", " : "", (*at)->name);
    }
    return fail(&request->error, ERROR_INVALID, "%.64s: unknown parameter; this route takes %s", name,
                known.length ? buffer_text(&known) : "none");
}

static enum MHD_Result add_query_pair(void *context, enum MHD_ValueKind kind, const char *name, const char *value)
{
    (void)kind;
    struct request *request = context;
    /* An empty value, as a form sends for a blank field, is no value. */
    if (!name[0] || (value && !value[0]))
        return MHD_YES;
    struct query_pair pair = {0};
    bool valid = decode(request, (struct part){name, strlen(name)}, &pair.name) &&
                 decode(request, (struct part){value ? value : "", value ? strlen(value) : 0}, &pair.value) &&
                 check_query_name(request, pair.name) &&
                 (request->query.count < MAX_QUERY_PAIRS ||
                  fail(&request->error, ERROR_INVALID, "the URL has more than %d parameters", MAX_QUERY_PAIRS));
    ARRAY_APPEND(&request->query, pair);
    if (!valid)
        reply_error(request);
    return valid ? MHD_YES : MHD_NO;
}

bool router_bind(struct request *request, const struct route *route, const char *method, const char *path)
{
    struct part parts[MAX_PATH_PARAMETERS] = {0};
    if (!route) {
        reply_no_route(request, method, path);
        return false;
    }
    request->route = route;
    path_matches(route->path, path, parts);
    for (size_t i = 0; i < MAX_PATH_PARAMETERS && parts[i].text; i++) {
        if (!decode(request, parts[i], &request->parameters[i])) {
            reply_error(request);
            return false;
        }
    }
    if (!(route->flags & ROUTE_PAGE))
        MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, add_query_pair, request);
    return request->phase == REQUEST_RECEIVING;
}

size_t route_body_limit(const struct route *route)
{
    return route->body_limit ? route->body_limit : LIMIT_BODY_BYTES;
}

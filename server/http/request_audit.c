#include "server/http/request_audit.h"

#include <arpa/inet.h>

#include "server/audit/audit.h"
#include "server/http/connection.h"
#include "server/http/routes.h"

#define MAX_TARGET_BYTES 160

static unsigned status_of(const struct request *request)
{
    return request->phase == REQUEST_UPGRADING ? MHD_HTTP_SWITCHING_PROTOCOLS : request->status;
}

static bool is_refusal(unsigned status)
{
    return status == MHD_HTTP_UNAUTHORIZED || status == MHD_HTTP_FORBIDDEN;
}

static bool only_reads(const struct route *route)
{
    return !route || !route->operation || route->access == ROUTE_READS || route->access == ROUTE_READS_URLS;
}

/* What it made, or else its path. The client's words fill in the path only once they have proved to name something. */
static void add_target(struct buffer *json, const struct request *request, bool succeeded)
{
    const char *made = request->response ? MHD_get_response_header(request->response, MHD_HTTP_HEADER_LOCATION) : NULL;
    AUTO_BUFFER path = {0};
    size_t used = 0;
    for (const char *at = request->route->path; *at;) {
        size_t length = 1 + strcspn(at + 1, "/");
        const char *given = at[1] == '{' ? request->parameters[used++] : NULL;
        if (given && succeeded)
            buffer_printf(&path, "/%.*s", MAX_TARGET_BYTES / MAX_PATH_PARAMETERS, given);
        else
            buffer_append(&path, at, length);
        at += length;
    }
    json_string(json, "method", request->route->method);
    json_string(json, "path", buffer_text(&path));
    if (made)
        json_string(json, "created", made);
    if (request->session)
        json_string(json, "session", request->session->id.text);
    if (request->process)
        json_string(json, "process", request->process->id.text);
}

/* A proxy adds the address that it saw to the end. Anybody can write the header, so it stands beside the peer. */
static void add_forwarded(struct buffer *json, const struct request *request)
{
    const char *list = request_header(request, "X-Forwarded-For"), *comma = list ? strrchr(list, ',') : NULL;
    const char *last = comma ? comma + 1 + strspn(comma + 1, " ") : list;
    struct in6_addr address;
    if (last && (inet_pton(AF_INET, last, &address) == 1 || inet_pton(AF_INET6, last, &address) == 1))
        json_string(json, "forwarded_for", last);
}

static void add_caller(struct buffer *json, const struct request *request)
{
    struct MHD_Connection *connection = request->connection;
    json_string(json, "role", token_role_name(request->token.role));
    json_string(json, "token", request->token.id ? request->token.name : NULL);
    audit_add_peer(json, request_socket(request),
                   MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
    add_forwarded(json, request);
    const char *subject = connection_subject(request);
    if (subject)
        json_string(json, "subject", subject);
}

void request_audit(struct request *request)
{
    unsigned status = status_of(request);
    bool is_due = !request->is_audited && (is_refusal(status) || !only_reads(request->route));
    request->is_audited = true;
    if (!is_due)
        return;
    const char *action = request->route ? request->route->operation : NULL;
    bool succeeded = status > 0 && status < MHD_HTTP_BAD_REQUEST;
    struct buffer json = {0};
    if (request->token.role != TOKEN_NONE)
        audit_begin(&json, action,
                    succeeded            ? "done"
                    : is_refusal(status) ? "refused"
                    : status             ? "failed"
                                         : "abandoned");
    else if (!audit_begin_refusal(&json, action))
        return;
    if (status)
        json_unsigned(&json, "status", status);
    if (request->route)
        add_target(&json, request, succeeded);
    add_caller(&json, request);
    audit_finish(&json);
}

void request_audit_withdrawal(const struct request *request)
{
    struct buffer json = {0};
    audit_begin(&json, request->route ? request->route->operation : NULL, "withdrawn");
    add_caller(&json, request);
    audit_finish(&json);
}

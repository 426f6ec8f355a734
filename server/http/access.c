#include "server/http/access.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "server/http/cors.h"
#include "server/http/reply.h"
#include "server/http/request_audit.h"

static struct access_policy policy;

/* Browsers share cookies between the ports of a host, so the name tells servers apart. */
static char cookie_name[32];

void access_configure(const struct access_policy *given)
{
    policy = *given;
    snprintf(cookie_name, sizeof cookie_name, "ringside_%u", policy.listener->port);
}

bool host_is_loopback(const char *host)
{
    struct in_addr four;
    struct in6_addr six;
    const char *last_label = strrchr(host, '.');
    return strcasecmp(last_label ? last_label + 1 : host, "localhost") == 0 ||
           (inet_pton(AF_INET, host, &four) == 1 && ntohl(four.s_addr) >> 24 == IN_LOOPBACKNET) ||
           (inet_pton(AF_INET6, host, &six) == 1 && IN6_IS_ADDR_LOOPBACK(&six));
}

/* The host of "HOST", "HOST:PORT" or "[HOST]:PORT"; "" if what follows the host is no port. */
static char *host_of(const char *authority)
{
    bool bracketed = authority[0] == '[';
    size_t length = strcspn(authority + bracketed, bracketed ? "]" : ":");
    const char *rest = authority + bracketed + length;
    rest += bracketed && *rest;
    bool valid = !*rest || (*rest == ':' && !rest[1 + strspn(rest + 1, "0123456789")]);
    return format_string("%.*s", valid ? (int)length : 0, authority + bracketed);
}

/* An entry with no port stands for every port. */
static bool is_allowed(const char *authority)
{
    AUTO_FREE char *host = host_of(authority);
    for (size_t i = 0; i < policy.allowed_host_count; i++)
        if (strcasecmp(policy.allowed_hosts[i], host) == 0 || strcasecmp(policy.allowed_hosts[i], authority) == 0)
            return true;
    return false;
}

static bool is_own_origin(const char *origin, const char *host)
{
    const char *authority = strncasecmp(origin, "http://", 7) == 0 && !policy.listener->has_tls ? origin + 7
                            : strncasecmp(origin, "https://", 8) == 0                           ? origin + 8
                                                                                                : NULL;
    return authority && ((host && strcasecmp(authority, host) == 0) || is_allowed(authority));
}

bool access_check_site(struct request *request, bool is_page)
{
    const char *host = request_header(request, MHD_HTTP_HEADER_HOST);
    const char *origin = request_header(request, MHD_HTTP_HEADER_ORIGIN);
    /* A cross-site GET from an image or a link has no Origin, but it has this. */
    const char *site = request_header(request, "Sec-Fetch-Site");
    AUTO_FREE char *host_name = host_of(host ? host : "localhost");

    if (host && policy.listener->on_loopback && !host_is_loopback(host_name) && !is_allowed(host))
        reply_problem(request, MHD_HTTP_FORBIDDEN,
                      "Host: \"%.100s\" is not a name of this server; add it with --allow-host", host);
    else if (origin && !is_own_origin(origin, host) && !cors_allows(request))
        reply_problem(request, MHD_HTTP_FORBIDDEN,
                      "Origin: a page from \"%.100s\" may not use this server; add it with --allow-origin", origin);
    else if (!is_page && !origin && site && strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0)
        reply_problem(request, MHD_HTTP_FORBIDDEN, "Sec-Fetch-Site: a page from another site may not use this server");
    return request->phase == REQUEST_RECEIVING;
}

/* A browser sends the cookie by itself, also for a page on another port, so it counts only from the server's own. */
static struct token token_of_cookie(const struct request *request)
{
    const char *origin = request_header(request, MHD_HTTP_HEADER_ORIGIN);
    if (origin && !is_own_origin(origin, request_header(request, MHD_HTTP_HEADER_HOST)))
        return (struct token){0};
    return token_by_cookie(MHD_lookup_connection_value(request->connection, MHD_COOKIE_KIND, cookie_name));
}

static struct token token_of_headers(const struct request *request)
{
    const char *authorization = request_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    if (!authorization)
        return token_of_cookie(request);
    if (strncasecmp(authorization, "Bearer ", 7) == 0)
        return token_by_secret(authorization + 7 + strspn(authorization + 7, " "));
    char *password = NULL, *user = MHD_basic_auth_get_username_password(request->connection, &password);
    struct token token = token_by_secret(password);
    MHD_free(user);
    MHD_free(password);
    return token;
}

/* `secret` is that of a login's body, or NULL. */
static bool identify(struct request *request, const char *secret)
{
    request->token = !policy.needs_token ? (struct token){.role = TOKEN_ADMIN}
                     : secret            ? token_by_secret(secret)
                                         : token_of_headers(request);
    if (request->token.role != TOKEN_NONE)
        return true;
    bool one_was_given = secret || request_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    reply_problem(request, MHD_HTTP_UNAUTHORIZED, "%s; `ringside token` prints it",
                  one_was_given ? "the token is wrong" : "send the token, as \"Authorization: Bearer TOKEN\"");
    reply_add_header(request, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer realm=\"ringside\"");
    return false;
}

bool access_check_token(struct request *request)
{
    return identify(request, NULL);
}

/* Whoever has the socket, in whatever phase, then sees what it would if the client had left. */
static void end_if_withdrawn(struct request *request)
{
    if (!request->connection || request->is_withdrawn || token_present_role(&request->token) >= request->token.role)
        return;
    request->is_withdrawn = true;
    shutdown(request_socket(request), SHUT_RDWR);
    request_audit_withdrawal(request);
}

void access_end_withdrawn(void)
{
    requests_visit(end_if_withdrawn);
}

void handle_login(struct request *request)
{
    AUTO_JSON *body = json_parse(&request->body, LIMIT_BODY_BYTES, &request->error);
    const cJSON *token = json_member(body, "token");
    if (!body || !json_check_object(NULL, body, (const char *const[]){"token", NULL}, &request->error) ||
        (token && !cJSON_IsString(token) && !json_wrong_type("token", token, "a string", &request->error))) {
        reply_error(request);
    } else if (identify(request, token ? token->valuestring : NULL)) {
        AUTO_FREE char *cookie = format_string("%s=%s; Path=/; HttpOnly; SameSite=Strict%s", cookie_name,
                                               request->token.cookie, policy.listener->has_tls ? "; Secure" : "");
        reply_empty(request);
        reply_add_header(request, MHD_HTTP_HEADER_SET_COOKIE, cookie);
    }
}

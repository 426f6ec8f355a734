#include "server/http/access.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "server/base/limits.h"
#include "server/http/reply.h"

static struct access_policy policy;

/* Browsers share cookies between the ports of a host, so the name tells servers apart. */
static char cookie_name[32];

/* In hexadecimal, since a token may hold characters that a cookie may not. */
static char cookie_value[2 * LIMIT_TOKEN_BYTES + 1];

void access_configure(const struct access_policy *given)
{
    policy = *given;
    snprintf(cookie_name, sizeof cookie_name, "ringside_%u", policy.port);
    for (size_t i = 0; policy.token && policy.token[i]; i++)
        snprintf(cookie_value + 2 * i, 3, "%02x", (uint8_t)policy.token[i]);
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
    const char *authority = strncasecmp(origin, "http://", 7) == 0    ? origin + 7
                            : strncasecmp(origin, "https://", 8) == 0 ? origin + 8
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

    if (host && policy.on_loopback && !host_is_loopback(host_name) && !is_allowed(host))
        reply_problem(request, MHD_HTTP_FORBIDDEN,
                      "Host: \"%.100s\" is not a name of this server; add it with --allow-host", host);
    else if (origin && !is_own_origin(origin, host))
        reply_problem(request, MHD_HTTP_FORBIDDEN, "Origin: a page from \"%.100s\" may not use this server", origin);
    else if (!is_page && !origin && site && strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0)
        reply_problem(request, MHD_HTTP_FORBIDDEN, "Sec-Fetch-Site: a page from another site may not use this server");
    return request->phase == REQUEST_RECEIVING;
}

/* The time that this takes depends only on `given`. */
static bool equals_secret(const char *given, const char *secret)
{
    size_t given_length = given ? strlen(given) : 0, secret_length = strlen(secret);
    size_t difference = given_length ^ secret_length;
    for (size_t i = 0; i < given_length; i++)
        difference |= (uint8_t)(given[i] ^ secret[i % secret_length]);
    return difference == 0;
}

static bool has_token(const struct request *request)
{
    const char *authorization = request_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    if (!authorization)
        return equals_secret(MHD_lookup_connection_value(request->connection, MHD_COOKIE_KIND, cookie_name),
                             cookie_value);
    if (strncasecmp(authorization, "Bearer ", 7) == 0)
        return equals_secret(authorization + 7 + strspn(authorization + 7, " "), policy.token);
    char *password = NULL, *user = MHD_basic_auth_get_username_password(request->connection, &password);
    bool right = equals_secret(password, policy.token);
    MHD_free(user);
    MHD_free(password);
    return right;
}

static void refuse_token(struct request *request, bool one_was_given)
{
    reply_problem(request, MHD_HTTP_UNAUTHORIZED, "%s; `ringside token` prints it",
                  one_was_given ? "the token is wrong" : "send the token, as \"Authorization: Bearer TOKEN\"");
    reply_add_header(request, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer realm=\"ringside\"");
}

bool access_check_token(struct request *request)
{
    if (!policy.token || has_token(request))
        return true;
    refuse_token(request, request_header(request, MHD_HTTP_HEADER_AUTHORIZATION) != NULL);
    return false;
}

void handle_login(struct request *request)
{
    AUTO_JSON *body = json_parse(&request->body, LIMIT_BODY_BYTES, &request->error);
    const cJSON *token = json_member(body, "token");
    if (!body || !json_check_object(NULL, body, (const char *const[]){"token", NULL}, &request->error) ||
        (token && !cJSON_IsString(token) && !json_wrong_type("token", token, "a string", &request->error))) {
        reply_error(request);
    } else if (token && policy.token && !equals_secret(token->valuestring, policy.token)) {
        refuse_token(request, true);
    } else if (token || access_check_token(request)) {
        AUTO_FREE char *cookie = format_string("%s=%s; Path=/; HttpOnly; SameSite=Strict", cookie_name, cookie_value);
        reply_empty(request);
        reply_add_header(request, MHD_HTTP_HEADER_SET_COOKIE, cookie);
    }
}

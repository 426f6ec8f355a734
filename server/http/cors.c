#include "server/http/cors.h"

#include "server/http/reply.h"

static const char *const *origins;
static size_t origin_count;

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

/* Only what a browser would send can ever match, and it leaves out the scheme's own port. */
static bool is_origin(const char *text)
{
    bool is_secure = strncasecmp(text, "https://", 8) == 0;
    const char *authority = is_secure ? text + 8 : strncasecmp(text, "http://", 7) == 0 ? text + 7 : "";
    return authority[0] && !authority[strspn(authority, HOST_CHARACTERS)] &&
           !ends_with(authority, is_secure ? ":443" : ":80");
}

bool cors_check(const text_list *given, struct error *error)
{
    for (size_t i = 0; i < given->count; i++)
        if (!is_origin(given->items[i]))
            return fail(error, ERROR_INVALID,
                        "--allow-origin: give a site as a browser names it, such as https://example.com or "
                        "http://localhost:3000, with no path, wildcard or default port");
    return true;
}

void cors_configure(const text_list *given)
{
    origins = given->items;
    origin_count = given->count;
}

bool cors_allows(const struct request *request)
{
    const char *origin = origin_count ? request_header(request, MHD_HTTP_HEADER_ORIGIN) : NULL;
    for (size_t i = 0; origin && i < origin_count; i++)
        if (strcasecmp(origins[i], origin) == 0)
            return true;
    return false;
}

bool cors_answer_preflight(struct request *request, const char *method)
{
    if (strcmp(method, "OPTIONS") != 0 || !cors_allows(request) ||
        !request_header(request, "Access-Control-Request-Method"))
        return false;
    reply_empty(request);
    reply_add_header(request, "Access-Control-Allow-Methods", "GET, HEAD, POST, PATCH, DELETE");
    reply_add_header(request, "Access-Control-Allow-Headers", "Authorization, Content-Type");
    reply_add_header(request, "Access-Control-Max-Age", "600");
    return true;
}

void cors_add_headers(struct request *request)
{
    if (origin_count > 0)
        reply_add_general_header(request, MHD_HTTP_HEADER_VARY, MHD_HTTP_HEADER_ORIGIN);
    if (!cors_allows(request))
        return;
    /* But for the case of its letters, it is an entry of the list. */
    reply_add_general_header(request, "Access-Control-Allow-Origin", request_header(request, MHD_HTTP_HEADER_ORIGIN));
    reply_add_general_header(request, "Access-Control-Expose-Headers", "*");
}

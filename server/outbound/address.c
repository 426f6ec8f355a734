#include "server/outbound/address.h"

#include <strings.h>

#include "server/base/limits.h"
#include "server/json/values.h"

#define TOKEN_CHARACTERS "!#$%&'*+-.^_`|~0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

/* Anything shorter would be found in every message, and guards nothing. */
#define SHORTEST_SECRET 4

static char *url_part(CURLU *url, CURLUPart part)
{
    char *text = NULL;
    if (curl_url_get(url, part, &text, 0) != CURLUE_OK)
        return NULL;
    char *copy = copy_string(text);
    curl_free(text);
    return copy;
}

static void add_secret(struct outbound_address *address, const char *text)
{
    if (text && strlen(text) >= SHORTEST_SECRET)
        ARRAY_APPEND(&address->secrets, copy_string(text));
}

/* A URL's user and password travel decoded and in base64, and a receiver may quote them so. */
static void add_basic_credentials(struct outbound_address *address, CURLU *url)
{
    char *user = NULL, *password = NULL;
    if (curl_url_get(url, CURLUPART_USER, &user, CURLU_URLDECODE) != CURLUE_OK)
        return;
    curl_url_get(url, CURLUPART_PASSWORD, &password, CURLU_URLDECODE);
    AUTO_FREE char *pair = format_string("%s:%s", user, password ? password : "");
    AUTO_FREE char *quoted = allocate(JSON_STRING_ROOM(strlen(pair)));
    json_put_base64(quoted, pair, strlen(pair))[-1] = '\0';
    add_secret(address, quoted + 1);
    add_secret(address, user);
    add_secret(address, password);
    curl_free(user);
    curl_free(password);
}

static void add_decoded_secret(struct outbound_address *address, const char *text)
{
    char *decoded;
    while (!(decoded = curl_easy_unescape(NULL, text, 0, NULL)))
        allocate_draw_on_reserve();
    if (strcmp(decoded, text) != 0)
        add_secret(address, decoded);
    curl_free(decoded);
}

/* A receiver may quote one value alone: as it came, or decoded, with or without taking a plus for a space. */
static void add_query_values(struct outbound_address *address)
{
    AUTO_FREE char *copy = copy_string(address->query ? address->query : "");
    for (char *rest = copy, *pair; (pair = strsep(&rest, "&"));) {
        char *equals = strchr(pair, '='), *value = equals ? equals + 1 : pair;
        add_secret(address, value);
        add_decoded_secret(address, value);
        if (!strchr(value, '+'))
            continue;
        for (char *plus = value; (plus = strchr(plus, '+'));)
            *plus = ' ';
        add_secret(address, value);
        add_decoded_secret(address, value);
    }
}

static void free_url(CURLU **url)
{
    curl_url_cleanup(*url);
}

/* The errors do not quote the URL, which may hold a password. */
static bool parse_url(struct outbound_address *address, const char *field, const char *text, struct error *error)
{
    CLEANUP(free_url) CURLU *url = curl_url();
    if (!text || (strncasecmp(text, "http://", 7) != 0 && strncasecmp(text, "https://", 8) != 0))
        return fail(error, ERROR_INVALID, "%s: give a URL that begins with http:// or https://", field);
    if (strlen(text) > LIMIT_OUTBOUND_URL_BYTES)
        return fail(error, ERROR_INVALID, "%s: it is longer than %zu bytes", field, LIMIT_OUTBOUND_URL_BYTES);
    if (strchr(text, ' ') || curl_url_set(url, CURLUPART_URL, text, 0) != CURLUE_OK)
        return fail(error, ERROR_INVALID, "%s: it is not a valid URL", field);

    AUTO_FREE char *host = url_part(url, CURLUPART_HOST), *password = url_part(url, CURLUPART_PASSWORD);
    address->on_loopback = host && (strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
                                    (strncmp(host, "127.", 4) == 0 && host[strspn(host, "0123456789.")] == '\0'));
    address->query = url_part(url, CURLUPART_QUERY);
    add_secret(address, password);
    add_basic_credentials(address, url);
    add_secret(address, address->query);
    add_query_values(address);
    curl_url_set(url, CURLUPART_QUERY, NULL, 0);
    curl_url_set(url, CURLUPART_FRAGMENT, NULL, 0);
    address->base = url_part(url, CURLUPART_URL);
    curl_url_set(url, CURLUPART_USER, NULL, 0);
    curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
    address->shown = url_part(url, CURLUPART_URL);
    return (address->base && address->shown) || fail(error, ERROR_INVALID, "%s: it is not a valid URL", field);
}

static void add_line(struct curl_slist **lines, const char *line)
{
    struct curl_slist *longer;
    while (!(longer = curl_slist_append(*lines, line)))
        allocate_draw_on_reserve();
    *lines = longer;
}

static void add_header(struct curl_slist **lines, const char *name, const char *value)
{
    AUTO_FREE char *line = format_string("%s: %s", name, value);
    add_line(lines, line);
}

static bool is_header_value(const char *text)
{
    for (const char *at = text; *at; at++)
        if ((uint8_t)*at < ' ' || *at == 0x7f)
            return false;
    return text[strspn(text, " ")] != '\0' && strlen(text) <= LIMIT_OUTBOUND_HEADER_BYTES;
}

static bool parse_header(struct outbound_address *address, const cJSON *header, struct error *error)
{
    static const char *const ours[] = {"Content-Type",      "Content-Length", "Content-Encoding",
                                       "Transfer-Encoding", "Connection",     "Expect"};
    const char *name = header->string;
    if (!name[0] || name[strspn(name, TOKEN_CHARACTERS)] || strlen(name) > LIMIT_OUTBOUND_HEADER_BYTES)
        return fail(error, ERROR_INVALID, "headers: a name must be of letters, digits and dashes, with no colon");
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        if (strcasecmp(name, ours[i]) == 0)
            return fail(error, ERROR_INVALID, "headers.%s: the server sets this header itself", name);
    if (!cJSON_IsString(header) || !is_header_value(header->valuestring))
        return fail(error, ERROR_INVALID, "headers.%.64s: give a string of 1 to %zu bytes, with no control character",
                    name, LIMIT_OUTBOUND_HEADER_BYTES);
    add_header(&address->headers, name, header->valuestring);
    const char *last_word = strrchr(header->valuestring, ' ');
    add_secret(address, header->valuestring);
    add_secret(address, last_word ? last_word + 1 : NULL);
    return true;
}

bool outbound_address_parse(struct outbound_address *address, const struct outbound_options *options,
                            struct error *error)
{
    *address = (struct outbound_address){0};
    if (!parse_url(address, options->url_field ? options->url_field : "url", options->url, error))
        return false;
    if (options->headers && !cJSON_IsObject(options->headers))
        return fail(error, ERROR_INVALID, "headers: give an object, such as {\"Authorization\": \"Bearer …\"}");
    if (cJSON_GetArraySize(options->headers) > LIMIT_OUTBOUND_HEADERS)
        return fail(error, ERROR_INVALID, "headers: there are more than %d", LIMIT_OUTBOUND_HEADERS);
    const cJSON *header;
    cJSON_ArrayForEach (header, options->headers)
        if (!parse_header(address, header, error))
            return false;
    return true;
}

void outbound_address_free(struct outbound_address *address)
{
    free(address->base);
    free(address->query);
    free(address->shown);
    curl_slist_free_all(address->headers);
    for (size_t i = 0; i < address->secrets.count; i++)
        free(address->secrets.items[i]);
    free(address->secrets.items);
}

char *outbound_address_url(const struct outbound_address *address, const struct outbound_post *post)
{
    struct buffer url = {0};
    buffer_append_text(&url, address->base);
    if (post->path) {
        url.length -= url.bytes[url.length - 1] == '/';
        buffer_append_text(&url, post->path);
    }
    if (address->query)
        buffer_printf(&url, "?%s", address->query);
    if (post->query)
        buffer_printf(&url, "%c%s", address->query ? '&' : '?', post->query);
    return buffer_text(&url);
}

struct curl_slist *outbound_address_headers(const struct outbound_address *address, const struct outbound_post *post)
{
    struct curl_slist *lines = NULL;
    /* Else libcurl asks before it sends a large body, and waits a second for servers that do not answer that. */
    add_line(&lines, "Expect:");
    add_header(&lines, "Content-Type", post->media_type);
    if (post->encoding)
        add_header(&lines, "Content-Encoding", post->encoding);
    for (const struct curl_slist *line = address->headers; line; line = line->next)
        add_line(&lines, line->data);
    return lines;
}

void outbound_address_redact(const struct outbound_address *address, struct buffer *text)
{
    /* They are sought in a copy, since one may be part of another. */
    AUTO_FREE char *original = memcpy(allocate(text->length), buffer_text(text), text->length);
    const char *end = original + text->length;
    for (size_t i = 0; i < address->secrets.count; i++) {
        const char *secret = address->secrets.items[i];
        size_t length = strlen(secret);
        for (const char *at = original; (at = memmem(at, (size_t)(end - at), secret, length)); at += length)
            memset(text->bytes + (at - original), '*', length);
    }
}

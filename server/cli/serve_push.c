#include "server/cli/serve_push.h"

#include <stdio.h>

#include "server/base/ids.h"
#include "server/profiles/push.h"

static struct id started; /* a client may have deleted it since */

static void add_text(cJSON *object, const char *key, const char *text)
{
    if (text)
        cJSON_AddStringToObject(object, key, text);
}

/* The error does not quote the pair, which may be a credential. */
static bool add_pairs(cJSON *body, const char *key, const text_list *pairs, struct error *error)
{
    cJSON *object = pairs->count ? cJSON_AddObjectToObject(body, key) : NULL;
    for (size_t i = 0; i < pairs->count; i++) {
        const char *pair = pairs->items[i], *equals = strchr(pair, '=');
        if (!equals)
            return fail(error, ERROR_INVALID, "%s: give each as NAME=VALUE", key);
        AUTO_FREE char *name = format_string("%.*s", (int)(equals - pair), pair);
        add_text(object, name, equals + 1);
    }
    return true;
}

/* It is empty if no option was given. */
static bool write_body(cJSON *body, const struct server_options *options, struct error *error)
{
    add_text(body, "url", options->pyroscope);
    add_text(body, "process", options->pyroscope_process);
    add_text(body, "frequency", options->pyroscope_frequency);
    add_text(body, "mode", options->pyroscope_mode);
    add_text(body, "interval", options->pyroscope_interval);
    return add_pairs(body, "labels", &options->pyroscope_label, error) &&
           add_pairs(body, "headers", &options->pyroscope_header, error);
}

bool serve_push_check(const struct server_options *options, struct error *error)
{
    AUTO_JSON *body = cJSON_CreateObject();
    struct error cause;
    return (write_body(body, options, &cause) && (!body->child || push_check(body, &cause))) ||
           fail(error, cause.kind, "--pyroscope: %.480s", cause.detail);
}

bool serve_push_follow(const struct server_options *options, bool have_changed, struct error *error)
{
    struct error cause;
    struct push *push = push_find(started.text, &cause);
    if (push && !have_changed)
        return true;
    if (push)
        push_delete(push);
    if (!options->pyroscope)
        return true;
    AUTO_JSON *body = cJSON_CreateObject();
    push = write_body(body, options, &cause) ? push_create(body, &cause) : NULL;
    if (push)
        snprintf(started.text, sizeof started.text, "%s", push_id(push));
    return push || fail(error, cause.kind, "--pyroscope: %.480s", cause.detail);
}

/* /openapi.json, from the table of routes and the files in schemas/. */
#include <ctype.h>

#include "config.h"
#include "server/http/embedded.h"
#include "server/http/handlers/common.h"
#include "server/http/roles.h"

/* The build joins the members of those files. */
EMBED_TEXT(schemas_text, "server/http/schemas.json");

static const char *describe_path_parameter(const char *name)
{
    return strcmp(name, "process") == 0   ? "An id, else a pid, else a name. A live process wins over exited ones."
           : strcmp(name, "address") == 0 ? "Hexadecimal, after `0x`."
           : strcmp(name, "session") == 0 || strcmp(name, "trigger") == 0 ? "An id, else a name."
                                                                          : "An id.";
}

static void write_parameter(struct buffer *json, const struct query_parameter *parameter, bool in_path)
{
    json_begin_object(json, NULL);
    json_string(json, "name", parameter->name);
    json_string(json, "in", in_path ? "path" : "query");
    json_boolean(json, "required", in_path);
    json_string(json, "description", parameter->description);
    AUTO_FREE char *list = format_string("{\"type\":\"array\",\"items\":%s}", parameter->schema);
    json_raw(json, "schema", parameter->repeatable ? list : parameter->schema);
    json_end_object(json);
}

static void write_parameters(struct buffer *json, const struct route *route)
{
    json_begin_array(json, "parameters");
    for (const char *brace = route->path; (brace = strchr(brace, '{')); brace++) {
        AUTO_FREE char *name = format_string("%.*s", (int)strcspn(brace + 1, "}"), brace + 1);
        write_parameter(
            json, &(struct query_parameter){name, "{\"type\":\"string\"}", describe_path_parameter(name), false}, true);
    }
    for (const struct query_parameter *const *parameter = route->query; parameter && *parameter; parameter++)
        write_parameter(json, *parameter, false);
    json_end_array(json);
}

static void write_form(struct buffer *json, struct reply_form form)
{
    AUTO_FREE char *reference = format_string("{\"$ref\":\"#/components/schemas/%s\"}", form.schema ? form.schema : "");
    json_begin_object(json, form.media_type ? form.media_type : MEDIA_JSON);
    json_raw(json, "schema", form.schema ? reference : "{}");
    json_end_object(json);
}

/* A request's body or a response. */
static void write_content(struct buffer *json, const char *key, const char *description, struct reply_form form,
                          const struct reply_form *others)
{
    json_begin_object(json, key);
    json_string(json, "description", description);
    if (form.media_type || form.schema) {
        json_begin_object(json, "content");
        write_form(json, form);
        for (; others && others->media_type; others++)
            write_form(json, *others);
        json_end_object(json);
    }
    json_end_object(json);
}

static void write_success(struct buffer *json, const struct route *route, unsigned status)
{
    AUTO_FREE char *key = format_string("%u", status);
    write_content(json, key, MHD_get_reason_phrase_for(status),
                  (struct reply_form){route->reply_media, route->reply_schema}, route->other_replies);
}

static void write_operation(struct buffer *json, const struct route *route)
{
    char method[8] = "";
    for (size_t i = 0; route->method[i]; i++)
        method[i] = (char)tolower(route->method[i]);

    json_begin_object(json, method);
    json_string(json, "operationId", route->operation);
    json_string(json, "summary", route->summary);
    if (route->flags & ROUTE_PUBLIC)
        json_raw(json, "security", "[]");
    else
        json_string(json, "x-role", token_role_name(role_for_route(route)));
    write_parameters(json, route);
    if (route->body_schema)
        write_content(json, "requestBody", "JSON, whatever the Content-Type.",
                      (struct reply_form){NULL, route->body_schema}, NULL);
    else if (route->receive)
        write_content(json, "requestBody", "The file, whatever the Content-Type.",
                      (struct reply_form){MEDIA_BINARY, NULL}, NULL);
    json_begin_object(json, "responses");
    write_success(json, route, route->status ? route->status : MHD_HTTP_OK);
    if (route->flags & ROUTE_MAY_EXIST)
        write_success(json, route, MHD_HTTP_OK);
    if (route->flags & ROUTE_STREAM)
        write_content(json, "101", "A WebSocket. Each text message holds whole lines, each a Record.",
                      (struct reply_form){0}, NULL);
    write_content(json, "default", "An error; `detail` names the cause.", (struct reply_form){MEDIA_PROBLEM, "Problem"},
                  NULL);
    json_end_object(json);
    json_end_object(json);
}

static void write_path(struct buffer *json, size_t first)
{
    const char *path = routes[first].path;
    for (size_t i = 0; i < first; i++)
        if (strcmp(routes[i].path, path) == 0)
            return;
    json_begin_object(json, path);
    for (size_t i = first; i < route_count; i++)
        if (strcmp(routes[i].path, path) == 0)
            write_operation(json, &routes[i]);
    json_end_object(json);
}

void handle_openapi(struct request *request)
{
    struct buffer json = {0};
    json_begin_object(&json, NULL);
    json_string(&json, "openapi", "3.1.0");
    json_raw(&json, "info",
             "{\"title\":\"Ringside\",\"version\":\"" PACKAGE_VERSION "\",\"license\":{\"name\":\"MIT\"}}");
    json_raw(&json, "security", "[{\"bearer\":[]},{\"basic\":[]}]");
    json_begin_object(&json, "paths");
    for (size_t i = 0; i < route_count; i++)
        if (routes[i].operation)
            write_path(&json, i);
    json_end_object(&json);
    json_begin_object(&json, "components");
    json_raw(&json, "securitySchemes",
             "{\"bearer\":{\"type\":\"http\",\"scheme\":\"bearer\"},"
             "\"basic\":{\"type\":\"http\",\"scheme\":\"basic\",\"description\":\"The token is the password.\"}}");
    json_raw(&json, "schemas", schemas_text);
    buffer_append_text(&json, "}}");
    reply_json(request, MHD_HTTP_OK, &json);
}

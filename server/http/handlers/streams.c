/* The routes that answer with a stream of records. */
#include "server/base/limits.h"
#include "server/base/parse.h"
#include "server/exports/text.h"
#include "server/http/handlers/common.h"

static bool query_count(struct request *request, const char *name, uint64_t most, uint64_t *count)
{
    const char *text = request_query(request, name);
    return !text || parse_count(name, text, 1, most, count, &request->error);
}

static bool read_extent(struct request *request, struct stream_options *options)
{
    const char *follow = request_query(request, "follow");
    const char *end = request_query(request, "before") ? "before" : request_query(request, "to") ? "to" : NULL;
    options->follow = !end;
    return query_count(request, "before", INT64_MAX, &options->before) &&
           query_count(request, "limit", INT64_MAX, &options->limit) &&
           query_count(request, "last", LIMIT_LAST_EVENTS, &options->last) &&
           (!follow || parse_boolean("follow", follow, &options->follow, &request->error)) &&
           (!options->follow || !end ||
            fail(&request->error, ERROR_INVALID, "follow: a stream with `%s` has an end, and cannot follow", end));
}

struct look {
    int as_text;
    bool color;
};

static bool read_look(struct request *request, struct look *look)
{
    static const char *const formats[] = {"ndjson", "text"};
    const char *format = request_query(request, "format"), *color = request_query(request, "color");
    *look = (struct look){0};
    return (!format || parse_choice("format", format, formats, COUNT_OF(formats), &look->as_text, &request->error)) &&
           (!color || parse_boolean("color", color, &look->color, &request->error));
}

static void open_stream(struct request *request, struct stream_options *options, struct look look)
{
    WITH_STATE_LOCK;
    options->encoding = look.as_text ? text_encoding_create(look.color) : NULL;
    request->stream = event_stream_open(request->session, options);
}

void handle_session_events(struct request *request)
{
    struct stream_options options = {0};
    struct look look;
    if (!read_extent(request, &options) || !read_look(request, &look)) {
        reply_error(request);
    } else if (bind_session(request) && query_selection(request, &options.selection)) {
        open_stream(request, &options, look);
        reply_stream(request);
    }
}

/* The head of the reply tells the client that the session is in force, as a 201 does. */
static void reply_if_started(struct request *request)
{
    if (request->session->phase != SESSION_STARTING)
        reply_stream(request);
}

static void copy_query(const struct request *request, const char *name, cJSON *object)
{
    const char *value = request_query(request, name);
    if (value)
        cJSON_AddStringToObject(object, name, value);
}

static void add_provider(const struct request *request, cJSON *providers, const char *name)
{
    cJSON *entry = cJSON_CreateObject();
    cJSON_AddItemToArray(providers, entry);
    cJSON_AddStringToObject(entry, "name", name);
    static const char *const same_in_both[] = {"level", "keywords", "filter", "sample", "rate_limit"};
    for (size_t i = 0; i < COUNT_OF(same_in_both); i++)
        copy_query(request, same_in_both[i], entry);
}

/* The client wrote `level`, not `providers[0].level`. */
static void name_error_as_parameter(struct error *error)
{
    struct error inner = *error;
    if (strncmp(inner.detail, "providers[", strlen("providers[")) != 0)
        return;
    const char *key = strchr(inner.detail, '.') + 1;
    bool of_name = strncmp(key, "name:", strlen("name:")) == 0;
    error_set(error, inner.kind, "%s%s", of_name ? "provider" : "", key + (of_name ? strlen("name") : 0));
    error->column = inner.column;
}

/* `body` is what POST /v1/sessions would have been given. */
static void stream_new_session(struct request *request, const cJSON *body, bool ends_with_process)
{
    struct session_spec spec;
    struct stream_options options = {.follow = true};
    struct look look;
    if (!query_count(request, "limit", INT64_MAX, &options.limit) || !read_look(request, &look) ||
        !session_spec_parse(&spec, body, &request->error)) {
        name_error_as_parameter(&request->error);
        reply_error(request);
        return;
    }
    spec.transient = true;
    spec.ends_with_process = ends_with_process;
    if (!start_session(request, &spec))
        return;
    open_stream(request, &options, look);
    request_wait(request, reply_if_started);
}

void handle_events(struct request *request)
{
    AUTO_JSON *body = cJSON_CreateObject();
    cJSON *providers = cJSON_AddArrayToObject(body, "providers");
    for (size_t i = 0; i < request->query.count; i++)
        if (strcmp(request->query.items[i].name, "provider") == 0)
            add_provider(request, providers, request->query.items[i].value);
    if (!request_query(request, "provider"))
        add_provider(request, providers, "*");
    static const char *const same_in_both[] = {"process", "rundown", "stubs", "duration", "stacks"};
    for (size_t i = 0; i < COUNT_OF(same_in_both); i++)
        copy_query(request, same_in_both[i], body);
    stream_new_session(request, body, false);
}

void handle_symbol_stream(struct request *request)
{
    static const char *const for_pages[] = {"at", "limit", "after"};
    for (size_t i = 0; i < COUNT_OF(for_pages); i++) {
        if (request_query(request, for_pages[i])) {
            reply_problem(request, MHD_HTTP_BAD_REQUEST, "%s: a stream does not take this parameter", for_pages[i]);
            return;
        }
    }
    bool with_stubs = true;
    if (!query_stubs(request, &with_stubs) || !bind_process(request))
        return;
    AUTO_JSON *body = cJSON_CreateObject();
    cJSON_AddStringToObject(body, "process", request->process->id.text);
    add_provider(request, cJSON_AddArrayToObject(body, "providers"), CODE_PROVIDER);
    cJSON_AddStringToObject(body, "rundown", "start");
    cJSON_AddStringToObject(body, "stubs", with_stubs ? "individual" : "blocks");
    stream_new_session(request, body, true);
}

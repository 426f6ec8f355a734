/* The routes that answer with a stream of records. */
#include "server/base/parse.h"
#include "server/http/handlers/common.h"

void handle_session_events(struct request *request)
{
    const char *after_text = request_query(request, "after"), *follow_text = request_query(request, "follow");
    uint64_t after = 0;
    bool follow = true;
    if ((after_text && !parse_count("after", after_text, 0, INT64_MAX, &after, &request->error)) ||
        (follow_text && !parse_boolean("follow", follow_text, &follow, &request->error))) {
        reply_error(request);
    } else if (bind_session(request)) {
        WITH_STATE_LOCK;
        request->stream = event_stream_open(request->session, after, follow);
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
    copy_query(request, "level", entry);
    copy_query(request, "keywords", entry);
}

/* `body` is what POST /v1/sessions would have been given. */
static void stream_new_session(struct request *request, const cJSON *body, bool ends_with_process)
{
    struct session_spec spec;
    if (!session_spec_parse(&spec, body, &request->error)) {
        reply_error(request);
        return;
    }
    spec.transient = true;
    spec.ends_with_process = ends_with_process;
    if (!start_session(request, &spec))
        return;
    state_lock();
    request->stream = event_stream_open(request->session, 0, true);
    state_unlock();
    request_wait(request, reply_if_started);
}

void handle_events(struct request *request)
{
    /* Checked here too, so that an error names the parameter as the client wrote it. */
    const char *level = request_query(request, "level"), *keywords = request_query(request, "keywords");
    if ((level && !parse_level("level", level, &(unsigned){0}, &request->error)) ||
        (keywords && !parse_keywords("keywords", keywords, &(uint64_t){0}, &request->error))) {
        reply_error(request);
        return;
    }
    AUTO_JSON *body = cJSON_CreateObject();
    cJSON *providers = cJSON_AddArrayToObject(body, "providers");
    for (size_t i = 0; i < request->query.count; i++)
        if (strcmp(request->query.items[i].name, "provider") == 0)
            add_provider(request, providers, request->query.items[i].value);
    if (!request_query(request, "provider"))
        add_provider(request, providers, "*");
    static const char *const same_in_both[] = {"process", "rundown", "stubs", "duration"};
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

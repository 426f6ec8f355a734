/* Processes and their providers. */
#include "server/base/limits.h"
#include "server/http/handlers/common.h"

static const char *const state_names[] = {"suspended", "running", "exited"};

static void write_perf_map(struct buffer *json, const struct perf_map_progress *map)
{
    if (!map->found) {
        json_null(json, "perf_map");
        return;
    }
    json_begin_object(json, "perf_map");
    json_unsigned(json, "lines", map->lines);
    json_unsigned(json, "unreadable_lines", map->unreadable_lines);
    json_boolean(json, "unfinished_line", map->unfinished_line);
    json_end_object(json);
}

/* With the lock. */
static void write_process(struct buffer *json, struct process *process)
{
    if (process->feed)
        process->feed->catch_up(process);
    json_begin_object(json, NULL);
    json_string(json, "id", process->id.text);
    json_unsigned(json, "pid", process->pid);
    json_string(json, "name", process->name);
    json_string(json, "state", state_names[process->state]);
    json_string(json, "runtime", process->runtime);
    json_string(json, "agent_version", process->agent_version);
    json_time(json, "connected_at", process->connected_at);
    json_time(json, "exited_at", process->exited_at);
    json_unsigned(json, "buffer_bytes", process->buffer_bytes);
    json_unsigned(json, "buffer_peak_bytes", process->buffer_peak_bytes);
    json_unsigned(json, "events", process->events);
    json_unsigned(json, "lost", process->lost);
    json_unsigned(json, "orphaned", process->orphaned);
    json_unsigned(json, "undecodable", process->undecodable);
    json_unsigned(json, "code_ranges", code_map_range_count(&process->code));
    write_perf_map(json, &process->perf_map);
    json_string(json, "error", process->error);
    json_begin_array(json, "warnings");
    AUTO_FREE char *warnings = copy_string(process->warnings ? process->warnings : "");
    for (char *rest = warnings, *line; (line = strsep(&rest, "\n")) && line[0];)
        json_string(json, NULL, line);
    json_end_array(json);
    json_end_object(json);
}

void handle_processes(struct request *request)
{
    WITH_STATE_LOCK;
    struct buffer json = {0};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "processes");
    struct process *process;
    TAILQ_FOREACH (process, processes_all(), link)
        write_process(&json, process);
    json_end_array(&json);
    json_end_object(&json);
    reply_json(request, MHD_HTTP_OK, &json);
}

void reply_process_as(struct request *request, unsigned status)
{
    WITH_STATE_LOCK;
    struct buffer json = {0};
    write_process(&json, request->process);
    reply_json(request, status, &json);
}

static void reply_process(struct request *request)
{
    reply_process_as(request, MHD_HTTP_OK);
}

void handle_process(struct request *request)
{
    if (bind_process(request))
        reply_process(request);
}

/* An agent that is silent resumes when it runs again; until then the reply says that it is suspended. */
static void reply_if_resumed(struct request *request)
{
    if (request->process->state != PROCESS_SUSPENDED || request_age(request) > LIMIT_AGENT_WAIT)
        reply_process(request);
}

void handle_resume(struct request *request)
{
    if (!bind_process(request))
        return;
    state_lock();
    if (request->process->state == PROCESS_SUSPENDED)
        request->process->feed->resume(request->process);
    state_unlock();
    request_wait(request, reply_if_resumed);
}

static void write_event(struct buffer *json, const struct schema *schema)
{
    json_begin_object(json, NULL);
    json_string(json, "name", schema->name);
    json_unsigned(json, "id", schema->id);
    json_string(json, "role", role_names[schema->role]);
    json_string(json, "clock", clock_names[schema->clock]);
    json_string(json, "level", level_names[schema->level]);
    json_address(json, "keywords", schema->keywords);
    json_begin_array(json, "fields");
    for (size_t i = 0; i < schema->field_count; i++) {
        json_begin_object(json, NULL);
        json_string(json, "name", schema->fields[i].name);
        json_string(json, "type", field_type_name(schema->fields[i].type));
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static int compare_traits(const struct schema *a, const struct schema *b)
{
    int order = (int)a->role - (int)b->role;
    order = order ? order : (int)a->clock - (int)b->clock;
    order = order ? order : (int)a->level - (int)b->level;
    return order ? order : (a->keywords > b->keywords) - (a->keywords < b->keywords);
}

static int by_provider_and_id(const void *left, const void *right)
{
    const struct schema *a = *(const struct schema *const *)left, *b = *(const struct schema *const *)right;
    int order = strcmp(a->provider, b->provider);
    order = order ? order : (a->id > b->id) - (a->id < b->id);
    /* Processes of one session may agree on an event, or may not. */
    order = order ? order : strcmp(a->name, b->name);
    order = order ? order : compare_traits(a, b);
    order = order ? order : (int)a->field_count - (int)b->field_count;
    for (size_t i = 0; i < a->field_count && !order; i++) {
        order = strcmp(a->fields[i].name, b->fields[i].name);
        order = order ? order : (int)a->fields[i].type - (int)b->fields[i].type;
    }
    return order;
}

void reply_providers(struct request *request, const struct schema **schemas, size_t count)
{
    if (count > 0)
        qsort(schemas, count, sizeof(const struct schema *), by_provider_and_id);

    struct buffer json = {0};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "providers");
    for (size_t i = 0; i < count;) {
        const char *provider = schemas[i]->provider;
        json_begin_object(&json, NULL);
        json_string(&json, "name", provider);
        json_begin_array(&json, "events");
        for (; i < count && strcmp(schemas[i]->provider, provider) == 0; i++)
            if (i == 0 || by_provider_and_id(&schemas[i - 1], &schemas[i]) != 0)
                write_event(&json, schemas[i]);
        json_end_array(&json);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
    reply_json(request, MHD_HTTP_OK, &json);
}

void handle_providers(struct request *request)
{
    if (!bind_process(request))
        return;
    struct process *process = request->process;
    state_lock();
    if (process->feed)
        process->feed->catch_up(process);
    size_t most = process->types.count + process->outside_types.count;
    AUTO_FREE const struct schema **schemas = allocate(most * sizeof(const struct schema *));
    size_t count = 0;
    for (size_t number = BUILTIN_CODE_LOAD; number < process->types.count; number++)
        if (process->types.items[number])
            schemas[count++] = &process->types.items[number]->schema;
    for (size_t i = 0; i < process->outside_types.count; i++)
        schemas[count++] = &process->outside_types.items[i]->schema;
    state_unlock();
    reply_providers(request, schemas, count);
}

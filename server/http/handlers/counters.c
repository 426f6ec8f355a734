/* A process's counters and gauges, as they are now or were when it ended. */
#include "server/http/handlers/common.h"
#include "server/json/values.h"

static void write_counter(struct buffer *json, const struct process_counter *counter)
{
    const struct schema *schema = &counter->type->schema;
    char value[JSON_SCALAR_ROOM + 1];
    *(schema->role == ROLE_GAUGE ? json_put_double(value, counter->level) : json_put_unsigned(value, counter->total)) =
        '\0';
    json_begin_object(json, NULL);
    json_string(json, "provider", schema->provider);
    json_string(json, "name", schema->name);
    json_string(json, "role", role_names[schema->role]);
    json_raw(json, "value", value);
    json_end_object(json);
}

void handle_counters(struct request *request)
{
    if (!bind_process(request))
        return;
    struct process *process = request->process;
    WITH_STATE_LOCK;
    if (process->feed)
        process->feed->catch_up(process);
    struct buffer json = {0};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "counters");
    for (size_t i = 0; i < process->counters.count; i++)
        if (process->counters.items[i].was_read)
            write_counter(&json, &process->counters.items[i]);
    json_end_array(&json);
    json_end_object(&json);
    reply_json(request, MHD_HTTP_OK, &json);
}

#include "server/attach/dotnet/pauses.h"

#include "server/attach/dotnet/layout.h"

/* The runtime's numbers. It also suspends threads for a debugger, a profiler and the like. */
enum {
    EVENT_RESTART_END = 3,
    EVENT_SUSPEND_BEGIN = 9,
    REASON_COLLECTION = 1,
    REASON_COLLECTION_PREPARATION = 6,
};

/* Beyond the 16 bits that the runtime's own events have. */
#define PAUSE_ID 0x10000

static struct event_type *pause_type(struct process *process)
{
    static const struct ringside_field fields[] = {{RINGSIDE_TYPE_U32, "Reason"}, {RINGSIDE_TYPE_U32, "Count"}};
    static const struct schema schema = {RUNTIME_PROVIDER, "GCPause", PAUSE_ID,  RINGSIDE_LEVEL_INFO,   0x1,
                                         COUNT_OF(fields), fields,    ROLE_SPAN, RINGSIDE_CLOCK_PRECISE};
    for (size_t i = 0; i < process->outside_types.count; i++)
        if (process->outside_types.items[i]->schema.role == ROLE_SPAN)
            return process->outside_types.items[i];
    return process_add_outside_type(process, &schema);
}

void dotnet_pause_observe(struct dotnet_pause *pause, struct process *process, struct session *session,
                          const struct event_type *type, const struct intake_event *event)
{
    const struct schema *schema = &type->schema;
    if ((schema->id != EVENT_SUSPEND_BEGIN && schema->id != EVENT_RESTART_END) ||
        strcmp(schema->provider, RUNTIME_PROVIDER) != 0)
        return;
    struct record_context context = {.span = pause->span, .span_phase = SPAN_END};
    pause->span = 0;
    if (schema->id == EVENT_RESTART_END) {
        context.duration = MAX((int64_t)((uint64_t)event->time - (uint64_t)pause->began), 0);
    } else {
        /* An event that came as raw bytes has no fixed size. */
        if (type->fixed_size == VARIABLE_SIZE || event->size < sizeof pause->payload)
            return;
        memcpy(pause->payload, event->payload, sizeof pause->payload);
        if (pause->payload[0] != REASON_COLLECTION && pause->payload[0] != REASON_COLLECTION_PREPARATION)
            return;
        pause->began = event->time;
        pause->span = ((uint64_t)event->time ^ (uint64_t)process->pid << 42) | UINT64_C(1) << 63;
        context = (struct record_context){.span = pause->span, .span_phase = SPAN_BEGIN};
    }
    if (!context.span)
        return;
    if (!pause->pen.type)
        pause->pen.type = pause_type(process);
    direct_intake_event(
        process, session, &pause->pen,
        &(struct intake_event){event->time, pause->payload, sizeof pause->payload, event->tid, &context});
}

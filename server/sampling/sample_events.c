#include "server/sampling/sample_events.h"

static const struct ringside_field sample_fields[] = {{RINGSIDE_TYPE_U64, "weight_ns"},
                                                      {RINGSIDE_TYPE_U32, "frequency"},
                                                      {RINGSIDE_TYPE_STR, "mode"},
                                                      {RINGSIDE_TYPE_STR, "sampler"}};
static const struct ringside_field lost_fields[] = {{RINGSIDE_TYPE_U64, "count"}};
static const struct ringside_field notice_fields[] = {{RINGSIDE_TYPE_BOOL, "ended"}, {RINGSIDE_TYPE_STR, "message"}};

#define PROFILE_EVENT(event, number, severity, list)                                                       \
    {                                                                                                      \
        .provider = PROFILE_PROVIDER, .name = (event), .id = (number), .level = RINGSIDE_LEVEL_##severity, \
        .field_count = COUNT_OF(list), .fields = (list)                                                    \
    }

const struct schema sample_event_schemas[] = {
    [SAMPLE_EVENT_SAMPLE] = PROFILE_EVENT("sample", 1, VERBOSE, sample_fields),
    [SAMPLE_EVENT_LOST] = PROFILE_EVENT("samples_lost", 2, WARNING, lost_fields),
    [SAMPLE_EVENT_NOTICE] = PROFILE_EVENT("notice", 3, WARNING, notice_fields),
};

static bool extends(const struct schema *schema, const struct schema *known)
{
    bool same = strcmp(schema->provider, known->provider) == 0 && strcmp(schema->name, known->name) == 0 &&
                schema->field_count >= known->field_count;
    for (size_t i = 0; same && i < known->field_count; i++)
        same = schema->fields[i].type == known->fields[i].type;
    return same;
}

enum sample_event sample_event_of(const struct schema *schema)
{
    enum sample_event event = 0;
    while (event < SAMPLE_EVENT_COUNT && !extends(schema, &sample_event_schemas[event]))
        event++;
    return event;
}

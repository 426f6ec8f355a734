#include "server/processes/event_type.h"

#include "proto/atomics.h"
#include "server/base/allocate.h"

const struct schema *builtin_schema(uint32_t number)
{
    static const struct schema nameless = {.provider = "", .name = "", .level = RINGSIDE_LEVEL_ERROR};
    if (number >= BUILTIN_CODE_LOAD && number <= BUILTIN_CODE_RUNDOWN_COMPLETE)
        return code_event_schema(CODE_EVENT_LOAD + (number - BUILTIN_CODE_LOAD));
    return number == BUILTIN_NO_SCHEMA || number == BUILTIN_LOST ? &nameless : NULL;
}

static const char *copy_to(char **at, const char *text)
{
    const char *copy = *at;
    *at = stpcpy(*at, text) + 1;
    return copy;
}

struct event_type *event_type_create(uint32_t number, const struct schema *schema, struct origin *origin)
{
    size_t field_bytes = schema->field_count * sizeof(struct ringside_field);
    struct event_type *type = allocate(sizeof *type + field_bytes + schema_size(schema));
    struct ringside_field *fields = (void *)(type + 1);
    char *strings = (char *)fields + field_bytes;

    *type = (struct event_type){.references = 1, .number = number, .origin = origin_hold(origin)};
    type->schema = *schema;
    type->schema.provider = copy_to(&strings, schema->provider);
    type->schema.name = copy_to(&strings, schema->name);
    type->schema.fields = fields;
    bool variable = number == BUILTIN_NO_SCHEMA;
    for (size_t i = 0; i < schema->field_count; i++) {
        fields[i] = (struct ringside_field){schema->fields[i].type, copy_to(&strings, schema->fields[i].name)};
        type->fixed_size += field_type_size(fields[i].type);
        variable |= field_type_size(fields[i].type) == 0;
    }
    if (variable)
        type->fixed_size = VARIABLE_SIZE;
    return type;
}

void event_type_hold(struct event_type *type)
{
    fetch_add(&type->references, 1);
}

void event_type_release(struct event_type *type)
{
    if (type && fetch_sub(&type->references, 1) == 1) {
        origin_release(type->origin);
        free(type->encoder);
        free(type);
    }
}

#include "server/processes/event_type.h"

#include "proto/atomics.h"
#include "server/base/allocate.h"

/* In the order in which sessions/code_events.c writes them. */
/* clang-format off */
#define RANGE_FIELDS \
    {RINGSIDE_TYPE_PTR, "start"}, {RINGSIDE_TYPE_U64, "size"}, {RINGSIDE_TYPE_STR, "name"}, \
    {RINGSIDE_TYPE_STR, "kind"}, {RINGSIDE_TYPE_STR, "heap"}, {RINGSIDE_TYPE_BOOL, "precompiled"}, \
    {RINGSIDE_TYPE_STR, "tier"}, {RINGSIDE_TYPE_STR, "module"}, {RINGSIDE_TYPE_U64, "method_id"}
/* clang-format on */

static const struct ringside_field range_fields[] = {RANGE_FIELDS};
static const struct ringside_field move_fields[] = {RANGE_FIELDS, {RINGSIDE_TYPE_PTR, "from"}};
static const struct ringside_field present_fields[] = {RANGE_FIELDS, {RINGSIDE_TYPE_STR, "phase"}};
static const struct ringside_field complete_fields[] = {
    {RINGSIDE_TYPE_U64, "count"}, {RINGSIDE_TYPE_STR, "phase"}, {RINGSIDE_TYPE_BOOL, "uncertain"}};

#define CODE_EVENT(name, id, fields)                                                                              \
    {                                                                                                             \
        CODE_PROVIDER, name, id, RINGSIDE_LEVEL_INFO, KEYWORD_JIT | KEYWORD_PRECOMPILED, COUNT_OF(fields), fields \
    }

static const struct schema builtin_schemas[BUILTIN_END] = {
    [BUILTIN_NO_SCHEMA] = {"", "", 0, RINGSIDE_LEVEL_ERROR, 0, 0, NULL},
    [BUILTIN_LOST] = {"", "", 0, RINGSIDE_LEVEL_ERROR, 0, 0, NULL},
    [BUILTIN_CODE_LOAD] = CODE_EVENT("load", 1, range_fields),
    [BUILTIN_CODE_UNLOAD] = CODE_EVENT("unload", 2, range_fields),
    [BUILTIN_CODE_MOVE] = CODE_EVENT("move", 3, move_fields),
    [BUILTIN_CODE_PRESENT] = CODE_EVENT("present", 4, present_fields),
    [BUILTIN_CODE_RUNDOWN_COMPLETE] = CODE_EVENT("rundown_complete", 5, complete_fields),
};

const struct schema *builtin_schema(uint32_t number)
{
    return number < BUILTIN_END && builtin_schemas[number].provider ? &builtin_schemas[number] : NULL;
}

static const char *copy_to(char **at, const char *text)
{
    const char *copy = *at;
    *at = stpcpy(*at, text) + 1;
    return copy;
}

struct event_type *event_type_create(uint32_t number, const struct schema *schema, struct id process_id, uint32_t pid)
{
    size_t field_bytes = schema->field_count * sizeof(struct ringside_field);
    struct event_type *type = allocate(sizeof *type + field_bytes + schema_size(schema));
    struct ringside_field *fields = (void *)(type + 1);
    char *strings = (char *)fields + field_bytes;

    *type = (struct event_type){.references = 1, .number = number, .pid = pid, .process_id = process_id};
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
        free(type->encoder);
        free(type);
    }
}

#include "proto/schema.h"

#include <errno.h>

static const struct {
    const char *name;
    size_t size;
} field_types[] = {
    [RINGSIDE_TYPE_BOOL] = {"bool", 1}, [RINGSIDE_TYPE_U8] = {"u8", 1},       [RINGSIDE_TYPE_U16] = {"u16", 2},
    [RINGSIDE_TYPE_U32] = {"u32", 4},   [RINGSIDE_TYPE_U64] = {"u64", 8},     [RINGSIDE_TYPE_I8] = {"i8", 1},
    [RINGSIDE_TYPE_I16] = {"i16", 2},   [RINGSIDE_TYPE_I32] = {"i32", 4},     [RINGSIDE_TYPE_I64] = {"i64", 8},
    [RINGSIDE_TYPE_F32] = {"f32", 4},   [RINGSIDE_TYPE_F64] = {"f64", 8},     [RINGSIDE_TYPE_PTR] = {"ptr", 8},
    [RINGSIDE_TYPE_STR] = {"str", 0},   [RINGSIDE_TYPE_BYTES] = {"bytes", 0},
};

const char *const level_names[] = {NULL, "critical", "error", "warning", "info", "verbose"};

const char *const role_names[] = {"event", "span", "counter", "gauge"};

const char *const clock_names[] = {"precise", "coarse"};

const struct ringside_field *role_reading_field(enum event_role role)
{
    static const struct ringside_field total = {RINGSIDE_TYPE_U64, "value"}, level = {RINGSIDE_TYPE_F64, "value"};
    return role == ROLE_COUNTER ? &total : role == ROLE_GAUGE ? &level : NULL;
}

const char *field_type_name(enum ringside_type type)
{
    return field_types[type].name;
}

size_t field_type_size(enum ringside_type type)
{
    return field_types[type].size;
}

int schema_check_name(const char *name)
{
    if (!name || !name[0])
        return -EINVAL;
    return strnlen(name, RINGSIDE_MAX_NAME + 1) > RINGSIDE_MAX_NAME ? -ENAMETOOLONG : 0;
}

static int check_field(const struct schema *schema, size_t index)
{
    const struct ringside_field *field = &schema->fields[index];
    if (field->type < RINGSIDE_TYPE_BOOL || field->type >= COUNT_OF(field_types))
        return -EINVAL;
    int error = schema_check_name(field->name);
    /* JSON readers keep only one of two equal keys. */
    for (size_t i = 0; i < index && !error; i++)
        if (strcmp(schema->fields[i].name, field->name) == 0)
            error = -EINVAL;
    return error;
}

int schema_check(const struct schema *schema)
{
    if (schema->field_count > RINGSIDE_MAX_FIELDS)
        return -E2BIG;
    if (schema->level < RINGSIDE_LEVEL_CRITICAL || schema->level > RINGSIDE_LEVEL_VERBOSE ||
        schema->role > ROLE_GAUGE || (schema->field_count > 0 && !schema->fields))
        return -EINVAL;
    if (schema->clock > (schema->role == ROLE_EVENT ? RINGSIDE_CLOCK_COARSE : RINGSIDE_CLOCK_PRECISE))
        return -EINVAL;
    const struct ringside_field *reading = role_reading_field(schema->role);
    if (reading && (schema->field_count != 1 || schema->fields[0].type != reading->type))
        return -EINVAL;
    int error = schema_check_name(schema->provider);
    if (!error)
        error = strcmp(schema->provider, CODE_PROVIDER) == 0 ? -EINVAL : schema_check_name(schema->name);
    for (size_t i = 0; i < schema->field_count && !error; i++)
        error = check_field(schema, i);
    return error;
}

size_t schema_size(const struct schema *schema)
{
    size_t size = 14 + strlen(schema->provider) + 1 + strlen(schema->name) + 1;
    for (size_t i = 0; i < schema->field_count; i++)
        size += 1 + strlen(schema->fields[i].name) + 1;
    return size;
}

void schema_write(const struct schema *schema, uint8_t *bytes)
{
    uint8_t *at = put_number(bytes, schema->id, 4);
    at = put_number(at, schema->keywords, 8);
    at = put_number(at, schema->level | schema->role << 4 | schema->clock << 7, 1);
    at = put_number(at, schema->field_count, 1);
    at = put_string(at, schema->provider);
    at = put_string(at, schema->name);
    for (size_t i = 0; i < schema->field_count; i++)
        at = put_string(put_number(at, schema->fields[i].type, 1), schema->fields[i].name);
}

bool schema_read(struct byte_reader *reader, struct schema *schema, struct ringside_field *fields)
{
    schema->id = (uint32_t)read_number(reader, 4);
    schema->keywords = read_number(reader, 8);
    uint64_t traits = read_number(reader, 1);
    schema->level = (enum ringside_level)(traits & 15);
    schema->role = (enum event_role)(traits >> 4 & 7);
    schema->clock = (enum ringside_clock)(traits >> 7);
    schema->field_count = read_number(reader, 1);
    schema->provider = read_string(reader, RINGSIDE_MAX_NAME);
    schema->name = read_string(reader, RINGSIDE_MAX_NAME);
    schema->fields = fields;
    for (size_t i = 0; i < MIN(schema->field_count, RINGSIDE_MAX_FIELDS); i++) {
        fields[i].type = (enum ringside_type)read_number(reader, 1);
        fields[i].name = read_string(reader, RINGSIDE_MAX_NAME);
    }
    return !reader->failed && schema_check(schema) == 0;
}

bool schema_fits_payload(const struct schema *schema, const void *payload, size_t size)
{
    struct byte_reader reader = byte_reader_of(payload, size);
    for (size_t i = 0; i < schema->field_count; i++) {
        size_t length = field_type_size(schema->fields[i].type);
        if (length == 0)
            length = read_number(&reader, 4);
        if (length != NULL_LENGTH)
            read_bytes(&reader, length);
    }
    return !reader.failed && reader.left == 0;
}

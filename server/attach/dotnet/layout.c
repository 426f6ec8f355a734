#include "server/attach/dotnet/layout.h"

#include <stdio.h>

#include "server/attach/dotnet/runtime_events.h"

#define MAX_NESTING 8

/* EventSource sets these on every event, for its own bookkeeping. */
#define SESSION_KEYWORDS UINT64_C(0xf00000000000)

/* A DateTime travels as tenths of microseconds since 1601. */
#define TICKS_PER_SECOND 10000000
#define SECONDS_BEFORE_1970 INT64_C(11644473600)

static const enum ringside_type field_types[] = {
    [DOTNET_BOOLEAN] = RINGSIDE_TYPE_BOOL,  [DOTNET_CHAR] = RINGSIDE_TYPE_STR, [DOTNET_I8] = RINGSIDE_TYPE_I8,
    [DOTNET_U8] = RINGSIDE_TYPE_U8,         [DOTNET_I16] = RINGSIDE_TYPE_I16,  [DOTNET_U16] = RINGSIDE_TYPE_U16,
    [DOTNET_I32] = RINGSIDE_TYPE_I32,       [DOTNET_U32] = RINGSIDE_TYPE_U32,  [DOTNET_I64] = RINGSIDE_TYPE_I64,
    [DOTNET_U64] = RINGSIDE_TYPE_U64,       [DOTNET_F32] = RINGSIDE_TYPE_F32,  [DOTNET_F64] = RINGSIDE_TYPE_F64,
    [DOTNET_DATE_TIME] = RINGSIDE_TYPE_STR, [DOTNET_GUID] = RINGSIDE_TYPE_STR, [DOTNET_STRING] = RINGSIDE_TYPE_STR,
    [DOTNET_POINTER] = RINGSIDE_TYPE_PTR,
};

/* Returns the place for its name, or NULL. */
static char *add_field(struct dotnet_schema *result, uint64_t type)
{
    size_t index = result->layout.count;
    if (index == RINGSIDE_MAX_FIELDS || type >= COUNT_OF(field_types) || !field_types[type])
        return NULL;
    result->layout.types[index] = (uint8_t)type;
    result->fields[index] = (struct ringside_field){field_types[type], result->names[index]};
    result->schema.field_count = ++result->layout.count;
    return result->names[index];
}

static bool prefix_name(char *name, const char *prefix)
{
    size_t length = strlen(prefix);
    if (length + 1 + strlen(name) > RINGSIDE_MAX_NAME)
        return false;
    memmove(name + length + 1, name, strlen(name) + 1);
    *stpcpy(name, prefix) = '.';
    return true;
}

/* The fields of a nested object become "object.field". */
static bool read_fields(struct dotnet_schema *result, struct byte_reader *description, int depth)
{
    for (uint64_t count = read_number(description, 4); count > 0; count--) {
        uint64_t type = read_number(description, 4);
        size_t first = result->layout.count;
        char object[RINGSIDE_MAX_NAME + 1], *name = type == DOTNET_OBJECT ? object : add_field(result, type);
        if (!name || (name == object && (depth == MAX_NESTING || !read_fields(result, description, depth + 1))))
            return false;
        size_t length = nettrace_read_text(description, name, sizeof object);
        for (size_t i = first; name == object && length > 0 && i < result->layout.count; i++)
            if (!prefix_name(result->names[i], object))
                return false;
    }
    return !description->failed;
}

bool dotnet_schema_read(struct dotnet_schema *result, const struct nettrace_type *type)
{
    bool is_runtime = strcmp(type->provider, RUNTIME_PROVIDER) == 0;
    const struct runtime_event *known = is_runtime ? runtime_event_of(type->id) : NULL;
    char *numbered = result->names[RINGSIDE_MAX_FIELDS];
    snprintf(numbered, sizeof result->names[0], "event_%u", type->id);
    result->layout = (struct dotnet_layout){.may_have_more = known != NULL};
    result->schema = (struct schema){
        .provider = type->provider,
        .name = known           ? known->name
                : type->name[0] ? type->name
                                : numbered,
        .id = type->id,
        .level = (enum ringside_level)MIN(MAX(type->level, RINGSIDE_LEVEL_CRITICAL), RINGSIDE_LEVEL_VERBOSE),
        .keywords = is_runtime ? type->keywords : type->keywords & ~SESSION_KEYWORDS,
        .fields = result->fields,
    };
    if (known) {
        for (const struct runtime_field *field = known->fields; field->name; field++) {
            char *name = field->since <= type->version ? add_field(result, field->type) : NULL;
            if (name)
                snprintf(name, sizeof result->names[0], "%s", field->name);
        }
        return true;
    }
    struct byte_reader description = byte_reader_of(type->description, type->description_bytes);
    return read_fields(result, &description, 0) && schema_check(&result->schema) == 0;
}

void dotnet_schema_make_raw(struct dotnet_schema *result)
{
    result->fields[0] = (struct ringside_field){RINGSIDE_TYPE_BYTES, "payload"};
    result->schema.field_count = 1;
}

static size_t format_guid(char *text, size_t capacity, struct byte_reader *payload)
{
    unsigned first = (unsigned)read_number(payload, 4), second = (unsigned)read_number(payload, 2);
    unsigned third = (unsigned)read_number(payload, 2);
    unsigned long long rest = __builtin_bswap64(read_number(payload, 8));
    return (size_t)snprintf(text, capacity, "%08x-%04x-%04x-%04llx-%012llx", first, second, third, rest >> 48,
                            rest & 0xffffffffffff);
}

static size_t format_time(char *text, size_t capacity, uint64_t ticks)
{
    time_t seconds = (time_t)(ticks / TICKS_PER_SECOND) - SECONDS_BEFORE_1970;
    struct tm day;
    size_t length = strftime(text, capacity, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &day));
    return length + (size_t)snprintf(text + length, capacity - length, ".%07uZ", (unsigned)(ticks % TICKS_PER_SECOND));
}

static void convert_to_text(enum dotnet_type type, struct byte_reader *payload, struct buffer *converted)
{
    size_t capacity = 64 + 2 * payload->left;
    char *place = buffer_reserve(converted, 4 + capacity), *text = place + 4;
    size_t length = type == DOTNET_STRING ? nettrace_read_text(payload, text, capacity)
                    : type == DOTNET_CHAR ? nettrace_put_character(text, (uint32_t)read_number(payload, 2))
                    : type == DOTNET_GUID ? format_guid(text, capacity, payload)
                                          : format_time(text, capacity, read_number(payload, 8));
    put_number((uint8_t *)place, length, 4);
    buffer_end_at(converted, text + length);
}

static bool convert(const struct dotnet_layout *layout, struct byte_reader payload, size_t boolean_bytes,
                    struct buffer *converted)
{
    converted->length = 0;
    for (size_t i = 0; i < layout->count && !payload.failed; i++) {
        size_t size = field_type_size(field_types[layout->types[i]]);
        if (size == 0) {
            convert_to_text(layout->types[i], &payload, converted);
            continue;
        }
        uint64_t value = layout->types[i] == DOTNET_BOOLEAN ? read_number(&payload, boolean_bytes) != 0
                                                            : read_number(&payload, size);
        buffer_append(converted, &value, size);
    }
    return !payload.failed && (payload.left == 0 || layout->may_have_more);
}

/* WriteEvent gives a bool four bytes, and Write gives it one. The description is the same. */
bool dotnet_payload_convert(const struct dotnet_layout *layout, struct byte_reader payload, struct buffer *converted)
{
    buffer_reserve(converted, 1);
    return convert(layout, payload, 4, converted) || convert(layout, payload, 1, converted);
}

#include "server/exports/values.h"

#include <endian.h>
#include <inttypes.h>

#include "server/stacks/store.h"

char *value_put_json(char *at, const struct field_value *value)
{
    if (value_has_bytes(value) && !value->bytes)
        return json_put_literal(at, "null");
    switch (value->type) {
    case RINGSIDE_TYPE_BOOL:
        return value->number ? json_put_literal(at, "true") : json_put_literal(at, "false");
    case RINGSIDE_TYPE_F32:
        return json_put_float(at, (float)value->real);
    case RINGSIDE_TYPE_F64:
        return json_put_double(at, value->real);
    case RINGSIDE_TYPE_PTR:
        return json_put_address(at, value->number);
    case RINGSIDE_TYPE_STR:
        return json_put_string(at, value->bytes, value->length);
    case RINGSIDE_TYPE_BYTES:
        return json_put_base64(at, value->bytes, value->length);
    default:
        return value_is_signed(value) ? json_put_signed(at, value->signed_number)
                                      : json_put_unsigned(at, value->number);
    }
}

char *value_put_hex(char *at, const uint8_t *bytes, size_t size)
{
    return value_unquote(at, json_put_hex(at, bytes, size));
}

char *value_put_span_id(char *at, uint64_t id)
{
    uint64_t ordered = htobe64(id);
    return value_put_hex(at, (const uint8_t *)&ordered, sizeof ordered);
}

const uint8_t *record_activity(const struct log_record *record)
{
    const struct record_context *context = log_record_context(record);
    return context && record_context_has_activity(context) ? context->activity : NULL;
}

static void append_frame(struct buffer *text, const struct stack_frame *frame)
{
    if (frame->name)
        buffer_append_text(text, frame->name);
    else
        buffer_printf(text, "0x%" PRIx64, frame->address);
    if (frame->file && frame->line)
        buffer_printf(text, " (%s:%u)", frame->file, frame->line);
    else if (frame->file || frame->module)
        buffer_printf(text, " (%s)", frame->file ? frame->file : frame->module);
}

bool record_append_stack(struct buffer *text, const struct log_record *record, char separator)
{
    if (!record_stack(record))
        return false;
    AUTO_STACK stack = stack_open(record->type->origin->stacks, record_stack(record));
    for (size_t i = 0; i < stack.frames.count; i++) {
        append_frame(text, &stack.frames.items[i]);
        buffer_append(text, &separator, i + 1 < stack.frames.count || stack.truncated);
    }
    if (stack.truncated)
        buffer_append_text(text, "(truncated)");
    return true;
}

const char *record_decoding_error(const struct log_record *record)
{
    if (log_record_has_fields(record) || record_span_phase(record) == SPAN_END_UNMATCHED)
        return NULL;
    return record->type->number == BUILTIN_NO_SCHEMA ? "the agent could not store this event's schema"
                                                     : "the payload does not fit the event's fields";
}

const char *shown_name(const struct event_type *type)
{
    return type->number == BUILTIN_LOST ? "lost" : type->number == BUILTIN_NO_SCHEMA ? "unknown" : type->schema.name;
}

const char *shown_provider(const struct event_type *type)
{
    return type->number == BUILTIN_LOST || type->number == BUILTIN_NO_SCHEMA ? OWN_PROVIDER : type->schema.provider;
}

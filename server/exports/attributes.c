#include "server/exports/attributes.h"

static void add(struct attributes *attributes, const char *name, struct field_value value)
{
    attributes->items[attributes->count++] = (struct attribute){name, value};
}

void attributes_add_number(struct attributes *attributes, const char *name, uint64_t number)
{
    add(attributes, name, (struct field_value){RINGSIDE_TYPE_U64, .number = number});
}

void attributes_add_text(struct attributes *attributes, const char *name, const char *text)
{
    add(attributes, name,
        (struct field_value){RINGSIDE_TYPE_STR, .bytes = (const uint8_t *)text, .length = (uint32_t)strlen(text)});
}

void attributes_add_flag(struct attributes *attributes, const char *name)
{
    add(attributes, name, (struct field_value){RINGSIDE_TYPE_BOOL, .number = true});
}

void attributes_init(struct attributes *attributes, const struct log_record *record)
{
    attributes->count = 0;
    attributes->stack = (struct buffer){0};
    if (!record)
        return;
    const struct schema *schema = &record->type->schema;
    const uint8_t *from = log_record_payload(record);
    if (log_record_is_loss(record)) {
        attributes_add_number(attributes, "count", log_record_loss_count(record));
    } else if (log_record_has_fields(record)) {
        for (size_t i = 0; i < schema->field_count; i++)
            add(attributes, schema->fields[i].name, payload_take(schema->fields[i].type, &from));
    } else if (record_decoding_error(record)) {
        add(attributes, "ringside.raw",
            (struct field_value){RINGSIDE_TYPE_BYTES, .bytes = from, .length = record->size});
        attributes_add_text(attributes, "ringside.error", record_decoding_error(record));
    }
}

void attributes_of_note(struct attributes *attributes, const struct export_note *note)
{
    attributes_init(attributes, NULL);
    if (note->count > 0)
        attributes_add_number(attributes, "count", note->count);
    attributes_add_text(attributes, "note", note->text);
}

void attributes_add_stack(struct attributes *attributes, const char *name, const struct log_record *record)
{
    if (record_append_stack(&attributes->stack, record, '\n'))
        attributes_add_text(attributes, name, buffer_text(&attributes->stack));
}

void attributes_add_context(struct attributes *attributes, const struct log_record *record)
{
    const struct record_context *context = log_record_context(record);
    if (!context)
        return;
    if (record_activity(record)) {
        *value_put_hex(attributes->activity, context->activity, ACTIVITY_BYTES) = '\0';
        attributes_add_text(attributes, "ringside.activity", attributes->activity);
    }
    if (context->span) {
        *value_put_span_id(attributes->span, context->span) = '\0';
        attributes_add_text(attributes, "ringside.span", attributes->span);
    }
    if (context->parent) {
        *value_put_span_id(attributes->parent, context->parent) = '\0';
        attributes_add_text(attributes, "ringside.parent", attributes->parent);
    }
}

void attributes_write_json(struct buffer *out, const struct attributes *attributes)
{
    buffer_append_text(out, "{");
    for (size_t i = 0; i < attributes->count; i++) {
        const struct attribute *attribute = &attributes->items[i];
        size_t length = strlen(attribute->name);
        char *at = buffer_reserve(out, JSON_STRING_ROOM(length) + value_room(&attribute->value));
        *at = ',';
        at = json_put_literal(json_put_string(at + (i > 0), attribute->name, length), ":");
        buffer_end_at(out, value_put_json(at, &attribute->value));
    }
    buffer_append_text(out, "}");
}

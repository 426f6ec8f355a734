#include "server/sessions/encoder.h"

#include "server/json/values.h"
#include "server/json/writer.h"

/* Constant text is copied in steps of this size, so that the copy needs no call. The excess is overwritten. */
#define STEP 32

/* Offsets into the encoder's text. */
struct piece {
    uint32_t start;
    uint32_t length;
};

struct encoder {
    size_t room;          /* for a line, less what its strings and bytes take */
    struct piece process; /* from after the time to before the tid */
    struct piece event;   /* from after the tid to before the fields */
    const char *text;
    struct piece keys[];
};

static struct piece cut_piece(const struct buffer *text, size_t start)
{
    return (struct piece){(uint32_t)start, (uint32_t)(text->length - start)};
}

static void append_key(struct buffer *text, const char *before, const char *key)
{
    buffer_append_text(text, before);
    buffer_end_at(text, json_put_string(buffer_reserve(text, JSON_STRING_ROOM(strlen(key))), key, strlen(key)));
    buffer_append_text(text, ":");
}

static struct encoder *compile(const struct event_type *type)
{
    const struct schema *schema = &type->schema;
    bool named = type->number != BUILTIN_NO_SCHEMA;
    AUTO_BUFFER text = {0};
    struct piece keys[RINGSIDE_MAX_FIELDS];

    buffer_printf(&text, ",\"process\":\"%s\",\"pid\":%u,\"tid\":", type->process_id.text, type->pid);
    struct piece process = cut_piece(&text, 0);
    json_string(&text, "provider", named ? schema->provider : NULL);
    json_string(&text, "event", named ? schema->name : NULL);
    json_string(&text, "level", level_names[schema->level]);
    buffer_append_text(&text, ",\"fields\":");
    struct piece event = cut_piece(&text, process.length);
    for (size_t i = 0; i < schema->field_count; i++) {
        size_t start = text.length;
        append_key(&text, i == 0 ? "{" : ",", schema->fields[i].name);
        keys[i] = cut_piece(&text, start);
    }

    size_t key_bytes = schema->field_count * sizeof keys[0];
    struct encoder *encoder = allocate_zeroed(sizeof *encoder + key_bytes + text.length + STEP);
    encoder->room = text.length + (schema->field_count + 8) * JSON_SCALAR_ROOM;
    encoder->process = process;
    encoder->event = event;
    encoder->text = memcpy((char *)(encoder + 1) + key_bytes, text.bytes, text.length);
    memcpy(encoder->keys, keys, key_bytes);
    return encoder;
}

static inline char *put_piece(char *at, const struct encoder *encoder, struct piece piece)
{
    for (size_t offset = 0; offset < piece.length; offset += STEP)
        memcpy(at + offset, encoder->text + piece.start + offset, STEP);
    return at + piece.length;
}

#define TAKE(type, from) (*(type *)memcpy(&(type){0}, ((from) += sizeof(type)) - sizeof(type), sizeof(type)))

/* The payload has been checked against the schema. */
static inline char *put_field(char *at, enum ringside_type type, const uint8_t **from)
{
    switch (type) {
    case RINGSIDE_TYPE_BOOL:
        return TAKE(uint8_t, *from) ? json_put_literal(at, "true") : json_put_literal(at, "false");
    case RINGSIDE_TYPE_U8:
        return json_put_digits(at, TAKE(uint8_t, *from));
    case RINGSIDE_TYPE_U16:
        return json_put_digits(at, TAKE(uint16_t, *from));
    case RINGSIDE_TYPE_U32:
        return json_put_digits(at, TAKE(uint32_t, *from));
    case RINGSIDE_TYPE_U64:
        return json_put_unsigned(at, TAKE(uint64_t, *from));
    case RINGSIDE_TYPE_I8:
        return json_put_signed(at, TAKE(int8_t, *from));
    case RINGSIDE_TYPE_I16:
        return json_put_signed(at, TAKE(int16_t, *from));
    case RINGSIDE_TYPE_I32:
        return json_put_signed(at, TAKE(int32_t, *from));
    case RINGSIDE_TYPE_I64:
        return json_put_signed(at, TAKE(int64_t, *from));
    case RINGSIDE_TYPE_F32:
        return json_put_float(at, TAKE(float, *from));
    case RINGSIDE_TYPE_F64:
        return json_put_double(at, TAKE(double, *from));
    case RINGSIDE_TYPE_PTR:
        return json_put_address(at, TAKE(uint64_t, *from));
    case RINGSIDE_TYPE_STR:
    case RINGSIDE_TYPE_BYTES:
        break;
    }
    uint32_t length = TAKE(uint32_t, *from);
    if (length == NULL_LENGTH)
        return json_put_literal(at, "null");
    const uint8_t *bytes = *from;
    *from += length;
    return type == RINGSIDE_TYPE_STR ? json_put_string(at, bytes, length) : json_put_base64(at, bytes, length);
}

static char *put_undecodable(char *at, const struct log_record *record)
{
    at = json_put_base64(json_put_literal(at, "null,\"raw\":"), record + 1, record->size);
    return record->type->number == BUILTIN_NO_SCHEMA
               ? json_put_literal(at, ",\"error\":\"the agent could not store this event's schema\"}\n")
               : json_put_literal(at, ",\"error\":\"the payload does not fit the event's fields\"}\n");
}

static inline char *put_event(char *at, const struct log_record *record, uint64_t seq, struct time_memo *memo)
{
    const struct event_type *type = record->type;
    const struct encoder *encoder = type->encoder;
    at = json_put_digits(json_put_literal(at, "{\"type\":\"event\",\"seq\":"), seq);
    at = json_put_time(json_put_literal(at, ",\"time\":"), record->time, memo);
    at = json_put_digits(put_piece(at, encoder, encoder->process), record->tid);
    at = put_piece(at, encoder, encoder->event);
    if (unlikely(!event_type_fits_payload(type, record + 1, record->size)))
        return put_undecodable(at, record);

    const uint8_t *from = (const uint8_t *)(record + 1);
    *at = '{';
    at += type->schema.field_count == 0;
    for (size_t i = 0; i < type->schema.field_count; i++)
        at = put_field(put_piece(at, encoder, encoder->keys[i]), type->schema.fields[i].type, &from);
    return json_put_literal(at, "}}\n");
}

static void end_line(struct buffer *text)
{
    buffer_append_text(text, "}\n");
}

static void encode_loss(struct buffer *text, const struct log_record *record, uint64_t seq)
{
    buffer_append_text(text, "{\"type\":\"lost\"");
    json_unsigned(text, "seq", seq);
    json_string(text, "process", record->type->process_id.text);
    if (record->tid)
        json_unsigned(text, "tid", record->tid);
    else
        json_null(text, "tid");
    json_unsigned(text, "count", *(const uint64_t *)(const void *)(record + 1));
    end_line(text);
}

struct encoded encode_records(struct buffer *text, const struct log_stretch *stretch, uint64_t first_seq,
                              uint64_t max_records, size_t enough)
{
    struct encoded done = {0};
    struct time_memo memo = {0};
    for (; done.bytes < stretch->size && done.records < max_records && text->length < enough; done.records++) {
        const struct log_record *record = (const void *)(stretch->bytes + done.bytes);
        struct event_type *type = record->type;
        done.bytes += log_record_bytes(record->size);
        if (unlikely(type->number == BUILTIN_LOST)) {
            encode_loss(text, record, first_seq + done.records);
            continue;
        }
        if (unlikely(!type->encoder))
            type->encoder = compile(type);
        char *at = buffer_reserve(text, type->encoder->room + JSON_STRING_ROOM((size_t)record->size));
        buffer_end_at(text, put_event(at, record, first_seq + done.records, &memo));
    }
    return done;
}

void encode_gap(struct buffer *text, uint64_t count)
{
    buffer_append_text(text, "{\"type\":\"gap\"");
    json_unsigned(text, "count", count);
    end_line(text);
}

void encode_end(struct buffer *text, const char *reason, uint64_t events, uint64_t lost)
{
    buffer_append_text(text, "{\"type\":\"end\"");
    json_string(text, "reason", reason);
    json_unsigned(text, "events", events);
    json_unsigned(text, "lost", lost);
    end_line(text);
}

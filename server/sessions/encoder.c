#include "server/sessions/encoder.h"

#include "proto/payload.h"
#include "server/base/vectors.h"
#include "server/json/values.h"
#include "server/json/writer.h"
#include "server/stacks/json.h"

/* Constant text is copied in steps of this size, so that the copy needs no call. The excess is overwritten. */
#define STEP 32

/* Of a line, up to the fraction of its time, in whole vectors. */
#define LONGEST_START 80

/* With many clients, sending has pushed both the log and the text out of the cache. */
#define PREFETCH_BYTES 1024

#define FIELDS_KEY ",\"fields\":"

/* For an activity and a span. */
#define CONTEXT_ROOM (160 + JSON_SCALAR_ROOM)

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

    buffer_printf(&text, ",\"process\":\"%s\",\"pid\":%u,\"tid\":", type->origin->id.text, type->origin->pid);
    struct piece process = cut_piece(&text, 0);
    json_string(&text, "provider", named ? schema->provider : NULL);
    json_string(&text, "event", named ? schema->name : NULL);
    json_string(&text, "level", level_names[schema->level]);
    if (role_reading_field(schema->role))
        json_string(&text, "role", role_names[schema->role]);
    if (schema->clock != RINGSIDE_CLOCK_PRECISE)
        json_string(&text, "clock", clock_names[schema->clock]);
    buffer_append_text(&text, FIELDS_KEY);
    struct piece event = cut_piece(&text, process.length);
    for (size_t i = 0; i < schema->field_count; i++) {
        size_t start = text.length;
        append_key(&text, i == 0 ? "{" : ",", schema->fields[i].name);
        keys[i] = cut_piece(&text, start);
    }

    size_t key_bytes = schema->field_count * sizeof keys[0];
    struct encoder *encoder = allocate_zeroed(sizeof *encoder + key_bytes + text.length + STEP);
    encoder->room = text.length + (schema->field_count + 8) * JSON_SCALAR_ROOM + CONTEXT_ROOM;
    encoder->process = process;
    encoder->event = event;
    encoder->text = memcpy((char *)(encoder + 1) + key_bytes, text.bytes, text.length);
    memcpy(encoder->keys, keys, key_bytes);
    return encoder;
}

static inline const struct encoder *encoder_of(struct event_type *type)
{
    struct encoder *encoder = load_acquire(&type->encoder);
    if (likely(encoder))
        return encoder;
    struct encoder *made = compile(type);
    if (compare_exchange(&type->encoder, &encoder, made))
        return made;
    free(made);
    return encoder;
}

static inline char *put_piece(char *at, const struct encoder *encoder, struct piece piece)
{
    for (size_t offset = 0; offset < piece.length; offset += STEP)
        memcpy(at + offset, encoder->text + piece.start + offset, STEP);
    return at + piece.length;
}

/* Most are short, and then a call costs as much as the digits. */
static inline char *put_unsigned(char *at, uint64_t value)
{
    return value < TEN_TO_THE_8 ? put_short_decimal(at, (uint32_t)value, 1) : json_put_unsigned(at, value);
}

/* The payload has been checked against the schema. */
static inline char *put_field(char *at, enum ringside_type type, const uint8_t **from)
{
    switch (type) {
    case RINGSIDE_TYPE_BOOL:
        return PAYLOAD_TAKE(uint8_t, *from) ? json_put_literal(at, "true") : json_put_literal(at, "false");
    case RINGSIDE_TYPE_U8:
        return put_unsigned(at, PAYLOAD_TAKE(uint8_t, *from));
    case RINGSIDE_TYPE_U16:
        return put_unsigned(at, PAYLOAD_TAKE(uint16_t, *from));
    case RINGSIDE_TYPE_U32:
        return put_unsigned(at, PAYLOAD_TAKE(uint32_t, *from));
    case RINGSIDE_TYPE_U64:
        return put_unsigned(at, PAYLOAD_TAKE(uint64_t, *from));
    case RINGSIDE_TYPE_I8:
        return json_put_signed(at, PAYLOAD_TAKE(int8_t, *from));
    case RINGSIDE_TYPE_I16:
        return json_put_signed(at, PAYLOAD_TAKE(int16_t, *from));
    case RINGSIDE_TYPE_I32:
        return json_put_signed(at, PAYLOAD_TAKE(int32_t, *from));
    case RINGSIDE_TYPE_I64:
        return json_put_signed(at, PAYLOAD_TAKE(int64_t, *from));
    case RINGSIDE_TYPE_F32:
        return json_put_float(at, PAYLOAD_TAKE(float, *from));
    case RINGSIDE_TYPE_F64:
        return json_put_double(at, PAYLOAD_TAKE(double, *from));
    case RINGSIDE_TYPE_PTR:
        return json_put_address(at, PAYLOAD_TAKE(uint64_t, *from));
    case RINGSIDE_TYPE_STR:
    case RINGSIDE_TYPE_BYTES:
        break;
    }
    uint32_t length = PAYLOAD_TAKE(uint32_t, *from);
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
               ? json_put_literal(at, ",\"error\":\"" UNDECODABLE_NO_SCHEMA "\"}\n")
               : json_put_literal(at, ",\"error\":\"" UNDECODABLE_MISFIT "\"}\n");
}

static char *put_span_id(char *at, uint64_t id)
{
    uint64_t big_endian = __builtin_bswap64(id);
    return json_put_hex(at, &big_endian, sizeof big_endian);
}

static char *put_context(char *at, const struct record_context *context)
{
    if (record_context_has_activity(context))
        at = json_put_hex(json_put_literal(at, ",\"activity\":"), context->activity, ACTIVITY_BYTES);
    if (!context->span)
        return at;
    at = put_span_id(json_put_literal(at, ",\"span\":{\"id\":"), context->span);
    if (context->span_phase == SPAN_NONE)
        return json_put_literal(at, ",\"phase\":\"inside\"}");
    at = context->span_phase == SPAN_BEGIN ? json_put_literal(at, ",\"phase\":\"begin\",\"parent\":")
                                           : json_put_literal(at, ",\"phase\":\"end\",\"parent\":");
    at = context->parent ? put_span_id(at, context->parent) : json_put_literal(at, "null");
    if (context->span_phase != SPAN_BEGIN)
        at = json_put_signed(json_put_literal(at, ",\"duration_ns\":"), context->duration);
    return json_put_literal(at, "}");
}

/* How the last line began, up to the fraction of its time; and its tid. All zeros is empty. */
struct line_memo {
    uint64_t first_seq; /* up to `end_seq`, only the last three digits differ */
    uint64_t end_seq;
    struct time_memo time;
    size_t seq_end;
    size_t start_length;
    char start[2 * JSON_SCALAR_ROOM + STEP];
    uint64_t tid_after; /* one more than it */
    size_t tid_length;
    char tid[JSON_SCALAR_ROOM];
};

static OUT_OF_LINE void renew_start(struct line_memo *memo, uint64_t seq, int64_t time)
{
    char *at = json_put_digits(json_put_literal(memo->start, "{\"type\":\"event\",\"seq\":"), seq);
    memo->first_seq = seq - seq % 1000;
    memo->end_seq = seq < 100 ? seq + 1 : memo->first_seq + 1000;
    memo->seq_end = (size_t)(at - memo->start);
    at = json_put_time(json_put_literal(at, ",\"time\":"), time, &memo->time);
    memo->start_length = (size_t)(at - memo->start) - strlen("123456789Z\"");
}

/* Up to the end of the time. No length here waits for a digit, so the rest of the line need not either. */
static inline char *put_start(char *at, struct line_memo *memo, uint64_t seq, int64_t time)
{
    time = MAX(time, 0);
    if (unlikely(seq >= memo->end_seq || (uint64_t)(time - memo->time.second_start) >= SECOND))
        renew_start(memo, seq, time);
    uint32_t last_digits = digit_triples[seq - memo->first_seq], fraction = (uint32_t)(time - memo->time.second_start);
    char *seq_end = at + memo->seq_end, *end = at + memo->start_length;
    memcpy(at, memo->start, LONGEST_START);
    if (likely(seq >= 100))
        memcpy(seq_end - 3, &last_digits, 3);
    return json_put_literal(put_nine_digits(end, fraction), "Z\"");
}

static inline char *put_tid(char *at, struct line_memo *memo, uint32_t tid)
{
    if (memo->tid_after != (uint64_t)tid + 1) {
        memo->tid_after = (uint64_t)tid + 1;
        memo->tid_length = (size_t)(json_put_digits(memo->tid, tid) - memo->tid);
    }
    memcpy(at, memo->tid, 16);
    return at + memo->tid_length;
}

static inline char *put_event(char *at, const struct encoder *encoder, const struct log_record *record, uint64_t seq,
                              struct line_memo *memo)
{
    const struct event_type *type = record->type;
    at = put_tid(put_piece(put_start(at, memo, seq, record->time), encoder, encoder->process), memo, record->tid);
    at = put_piece(at, encoder, encoder->event);
    const struct record_context *context = log_record_context(record);
    if (unlikely(context)) {
        at = json_put_literal(put_context(at - strlen(FIELDS_KEY), context), FIELDS_KEY);
        if (context->span_phase == SPAN_END_UNMATCHED)
            return json_put_literal(at, "null}\n");
    }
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

static void add_stack(struct buffer *text, const struct origin *origin, uint32_t stack)
{
    text->length -= strlen("}\n");
    stack_write_json(text, origin->stacks, stack);
    end_line(text);
}

static void encode_loss(struct buffer *text, const struct log_record *record, uint64_t seq)
{
    buffer_append_text(text, "{\"type\":\"lost\"");
    json_unsigned(text, "seq", seq);
    json_string(text, "process", record->type->origin->id.text);
    if (record->tid)
        json_unsigned(text, "tid", record->tid);
    else
        json_null(text, "tid");
    json_unsigned(text, "count", log_record_loss_count(record));
    end_line(text);
}

struct encoded encode_records(struct buffer *text, const struct log_stretch *stretch, uint64_t first_seq,
                              uint64_t max_records, size_t enough)
{
    struct encoded done = {0};
    struct line_memo memo = {0};
    for (; done.bytes < stretch->size && done.records < max_records && text->length < enough; done.records++) {
        const struct log_record *record = (const void *)(stretch->bytes + done.bytes);
        uint32_t stack = unlikely(record->has_context) ? log_record_context(record)->stack : 0;
        if (unlikely(stack) && !stack_store_await(record->type->origin->stacks, stack))
            break;
        done.bytes += log_record_length(record);
        if (unlikely(log_record_is_loss(record))) {
            encode_loss(text, record, first_seq + done.records);
            continue;
        }
        const struct encoder *encoder = encoder_of(record->type);
        char *at = buffer_reserve(text, encoder->room + JSON_STRING_ROOM((size_t)record->size));
        __builtin_prefetch((const char *)record + PREFETCH_BYTES);
#pragma GCC unroll 4
        for (size_t line = 0; line < 4; line++)
            __builtin_prefetch(at + PREFETCH_BYTES + line * CACHE_LINE, 1);
        buffer_end_at(text, put_event(at, encoder, record, first_seq + done.records, &memo));
        if (unlikely(stack))
            add_stack(text, record->type->origin, stack);
    }
    return done;
}

void encode_gap(struct buffer *text, uint64_t count)
{
    buffer_append_text(text, "{\"type\":\"gap\"");
    json_unsigned(text, "count", count);
    end_line(text);
}

void encode_warning(struct buffer *text, const char *detail)
{
    buffer_append_text(text, "{\"type\":\"warning\"");
    json_string(text, "detail", detail);
    end_line(text);
}

void encode_end(struct buffer *text, const char *reason, uint64_t events, uint64_t lost,
                const struct left_out *left_out)
{
    buffer_append_text(text, "{\"type\":\"end\"");
    json_string(text, "reason", reason);
    json_unsigned(text, "events", events);
    json_unsigned(text, "lost", lost);
    if (memcmp(left_out, &(struct left_out){0}, sizeof *left_out) != 0)
        left_out_write(text, left_out);
    end_line(text);
}

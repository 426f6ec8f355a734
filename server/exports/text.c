#include "server/exports/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "proto/utf8.h"
#include "server/base/limits.h"
#include "server/exports/escape.h"
#include "server/exports/formats.h"
#include "server/exports/values.h"
#include "server/stacks/store.h"

/* Constant text is copied in steps of this size, so that the copy needs no call. The excess is overwritten. */
#define STEP 32

/* For a line's time, tid, span and activity. */
#define CONTEXT_ROOM 256

struct palette {
    const char *plain;
    const char *faint;
    const char *name;
    const char *key;
    const char *remark;
    const char *levels[RINGSIDE_LEVEL_VERBOSE + 1];
};

static const struct palette no_colors = {"", "", "", "", "", {"", "", "", "", "", ""}};
static const struct palette colors = {
    "\x1b[0m",  "\x1b[2m",  "\x1b[1m",
    "\x1b[36m", "\x1b[35m", {"", "\x1b[1;31m", "\x1b[31m", "\x1b[33m", "\x1b[32m", "\x1b[2m"},
};

enum {
    PIECE_START,   /* before the time */
    PIECE_PROCESS, /* from there to the tid */
    PIECE_EVENT,   /* from there to the fields */
    PIECE_FIRST_KEY,
};

/* All that is constant in the lines of one type. */
struct layout {
    size_t room; /* for a line, less what its strings and bytes take */
    uint32_t starts[PIECE_FIRST_KEY + RINGSIDE_MAX_FIELDS + 1];
    char text[];
};

struct text_writer {
    struct stream_encoding encoding;
    const struct palette *palette;
    struct type_table layouts;
    struct time_memo memo;
};

static struct layout *compile(const struct palette *palette, const struct event_type *type)
{
    const struct schema *schema = &type->schema;
    struct layout head = {0};
    AUTO_BUFFER text = {0};
    buffer_append_text(&text, palette->faint);

    head.starts[PIECE_PROCESS] = (uint32_t)text.length;
    buffer_printf(&text, "%s  ", palette->plain);
    escape_append(&text, type->origin->name);
    buffer_printf(&text, " %u/", type->origin->pid);

    head.starts[PIECE_EVENT] = (uint32_t)text.length;
    buffer_printf(&text, "  %s%-8s%s ", palette->levels[schema->level], level_names[schema->level], palette->plain);
    escape_append(&text, type->number == BUILTIN_NO_SCHEMA ? "?" : schema->provider);
    buffer_printf(&text, ":%s", palette->name);
    escape_append(&text, type->number == BUILTIN_NO_SCHEMA ? "?" : schema->name);
    buffer_append_text(&text, palette->plain);

    for (size_t i = 0; i < schema->field_count; i++) {
        head.starts[PIECE_FIRST_KEY + i] = (uint32_t)text.length;
        buffer_printf(&text, "%s%s", i == 0 ? "  " : " ", palette->key);
        escape_append(&text, schema->fields[i].name);
        buffer_printf(&text, "=%s", palette->plain);
    }
    head.starts[PIECE_FIRST_KEY + schema->field_count] = (uint32_t)text.length;
    head.room = text.length + schema->field_count * JSON_SCALAR_ROOM + CONTEXT_ROOM;

    struct layout *layout = allocate_zeroed(sizeof *layout + text.length + STEP);
    *layout = head;
    memcpy(layout->text, text.bytes, text.length);
    return layout;
}

static inline const struct layout *layout_of(struct text_writer *writer, struct event_type *type)
{
    struct layout *layout = type_table_find(&writer->layouts, type);
    if (likely(layout))
        return layout;
    /* `tail` may run for months, while processes come and go. */
    if (writer->layouts.count == LIMIT_EXPORT_TYPES)
        type_table_clear(&writer->layouts, free);
    layout = compile(writer->palette, type);
    type_table_add(&writer->layouts, type, layout);
    return layout;
}

static inline char *put_piece(char *at, const struct layout *layout, size_t piece)
{
    size_t start = layout->starts[piece], length = layout->starts[piece + 1] - start;
    for (size_t offset = 0; offset < length; offset += STEP)
        memcpy(at + offset, layout->text + start + offset, STEP);
    return at + length;
}

/* As filters take it, such as "12.345ms". */
static char *put_duration(char *at, int64_t duration)
{
    if (duration < MICROSECOND)
        return json_put_literal(value_put_integer(at, duration), "ns");
    int64_t unit = duration < MILLISECOND ? MICROSECOND : duration < SECOND ? MILLISECOND : SECOND;
    char *point = value_put_integer(at, duration / unit);
    at = value_put_integer(point, 1000 + duration % unit / (unit / 1000));
    *point = '.';
    return stpcpy(at, unit == MICROSECOND ? "us" : unit == MILLISECOND ? "ms" : "s");
}

static char *put_span_phase(char *at, const struct record_context *context)
{
    if (context->span_phase == SPAN_NONE)
        return at;
    if (context->span_phase == SPAN_BEGIN)
        return json_put_literal(at, " began");
    at = put_duration(json_put_literal(at, " took "), context->duration);
    return context->span_phase == SPAN_END ? at : json_put_literal(at, "  (its begin was not seen)");
}

static char *put_activity(char *at, const struct palette *palette, const uint8_t *activity)
{
    if (!activity)
        return at;
    at = json_put_literal(stpcpy(at, palette->faint), "  activity ");
    return stpcpy(value_put_hex(at, activity, ACTIVITY_BYTES), palette->plain);
}

static inline char *put_fields(char *at, const struct layout *layout, const struct log_record *record)
{
    const struct schema *schema = &record->type->schema;
    const uint8_t *from = log_record_payload(record);
    for (size_t i = 0; i < schema->field_count; i++) {
        struct field_value value = payload_take(schema->fields[i].type, &from);
        at = put_piece(at, layout, PIECE_FIRST_KEY + i);
        if (value.type == RINGSIDE_TYPE_STR && value.bytes)
            at = json_put_literal(escape_put(json_put_literal(at, "\""), value.bytes, value.length), "\"");
        else
            at = value.type == RINGSIDE_TYPE_BYTES ? value_put_json(at, &value) : value_put_bare(at, &value);
    }
    return at;
}

static char *put_undecodable(char *at, const struct log_record *record)
{
    const char *error = record_decoding_error(record);
    if (!error)
        return at;
    at = json_put_base64(json_put_literal(at, "  raw="), log_record_payload(record), record->size);
    return json_put_literal(stpcpy(json_put_literal(at, "  ("), error), ")");
}

static inline void write_event(struct text_writer *writer, struct buffer *out, const struct log_record *record)
{
    const struct layout *layout = layout_of(writer, record->type);
    char *at = buffer_reserve(out, layout->room + JSON_STRING_ROOM((size_t)record->size));
    at = json_put_bare_time(put_piece(at, layout, PIECE_START), record->time, &writer->memo);
    at = json_put_digits(put_piece(at, layout, PIECE_PROCESS), record->tid);
    at = put_piece(at, layout, PIECE_EVENT);
    if (record->has_context)
        at = put_span_phase(at, log_record_context(record));
    at = likely(log_record_has_fields(record)) ? put_fields(at, layout, record) : put_undecodable(at, record);
    if (record->has_context)
        at = put_activity(at, writer->palette, record_activity(record));
    buffer_end_at(out, json_put_literal(at, "\n"));
}

static PRINTF_LIKE(3) void write_remark(const struct text_writer *writer, struct buffer *out, const char *format, ...)
{
    char remark[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(remark, sizeof remark, format, arguments);
    va_end(arguments);
    buffer_printf(out, "-- %s", writer->palette->remark);
    escape_append(out, remark);
    buffer_printf(out, "%s\n", writer->palette->plain);
}

static void write_stack(struct buffer *out, const struct log_record *record)
{
    AUTO_BUFFER frames = {0};
    record_append_stack(&frames, record, '\0');
    for (const char *frame = buffer_text(&frames); frame < frames.bytes + frames.length; frame += strlen(frame) + 1) {
        buffer_append_text(out, "        at ");
        escape_append(out, frame);
        buffer_append_text(out, "\n");
    }
}

static void write_loss(const struct text_writer *writer, struct buffer *out, const struct log_record *record)
{
    const struct origin *origin = record->type->origin;
    write_remark(writer, out,
                 "%" PRIu64 " events were lost in %.200s %u/%u: its buffer was full, or they were too large",
                 log_record_loss_count(record), origin->name, origin->pid, record->tid);
}

/* ---- As a stream ---- */

static struct encoded encode(struct stream_encoding *encoding, struct buffer *out, const struct log_stretch *stretch,
                             uint64_t max_records, size_t enough)
{
    struct text_writer *writer = CONTAINER_OF(encoding, struct text_writer, encoding);
    struct encoded done = {0};
    for (; done.bytes < stretch->size && done.records < max_records && out->length < enough; done.records++) {
        const struct log_record *record = (const void *)(stretch->bytes + done.bytes);
        uint32_t stack = record_stack(record);
        if (unlikely(stack) && !stack_store_await(record->type->origin->stacks, stack))
            break;
        done.bytes += log_record_length(record);
        if (unlikely(log_record_is_loss(record)))
            write_loss(writer, out, record);
        else
            write_event(writer, out, record);
        if (unlikely(stack))
            write_stack(out, record);
    }
    return done;
}

static void encode_text_gap(struct stream_encoding *encoding, struct buffer *out, uint64_t count)
{
    char text[GAP_TEXT_BYTES];
    write_remark(CONTAINER_OF(encoding, struct text_writer, encoding), out, "%s", export_note_of_gap(count, text).text);
}

static void encode_text_warning(struct buffer *out, const char *detail)
{
    size_t length = strlen(detail);
    buffer_append_text(out, TEXT_WARNING);
    buffer_end_at(out, json_put_literal(utf8_copy_line(buffer_reserve(out, 3 * length + 1), detail, length), "\n"));
}

static void encode_text_end(struct buffer *out, const char *reason)
{
    buffer_append_text(out, TEXT_END);
    escape_append(out, reason);
    buffer_append_text(out, "\n");
}

static void destroy(struct stream_encoding *encoding)
{
    struct text_writer *writer = CONTAINER_OF(encoding, struct text_writer, encoding);
    type_table_clear(&writer->layouts, free);
    free(writer);
}

struct stream_encoding *text_encoding_create(bool color)
{
    struct text_writer *writer = allocate_zeroed(sizeof *writer);
    writer->encoding = (struct stream_encoding){text_format.media_type, encode,          encode_text_gap,
                                                encode_text_warning,    encode_text_end, destroy};
    writer->palette = color ? &colors : &no_colors;
    return &writer->encoding;
}

/* ---- As a file ---- */

static void open_text(struct exporter *exporter)
{
    exporter->state = text_encoding_create(exporter->options.color);
}

static void close_text(struct exporter *exporter)
{
    destroy(exporter->state);
}

static void write_records(struct exporter *exporter, const struct log_stretch *records, uint64_t first_seq)
{
    (void)first_seq;
    encode(exporter->state, exporter->out, records, UINT64_MAX, SIZE_MAX);
}

static void write_note(struct exporter *exporter, const struct export_note *note)
{
    write_remark(CONTAINER_OF(exporter->state, struct text_writer, encoding), exporter->out, "%s", note->text);
}

const struct export_format text_format = {
    .name = "text",
    .media_type = "text/plain; charset=utf-8",
    .extension = "txt",
    .open = open_text,
    .close = close_text,
    .records = write_records,
    .note = write_note,
};

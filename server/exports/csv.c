/* The format `csv`, as RFC 4180 has it: a row for each record, and a column for each name of a field. */
#include <math.h>

#include "proto/utf8.h"
#include "server/base/limits.h"
#include "server/exports/attributes.h"
#include "server/exports/formats.h"
#include "server/sessions/contents.h"

static const char *const fixed_columns[] = {
    "type",  "seq",      "time", "process", "process_name", "pid",         "tid",   "provider", "event",
    "level", "activity", "span", "phase",   "parent",       "duration_ns", "count", "note",
};

#define OTHER_FIELDS "other_fields"
#define STACK "stack"
#define FIELD_PREFIX "fields."

/* Where the fields of one type go. */
struct layout {
    struct buffer process; /* the cells from after the time to before the tid */
    struct buffer event;   /* from after the tid to before the activity */
    size_t placed;
    struct {
        uint16_t column;
        uint16_t field;
    } places[RINGSIDE_MAX_FIELDS]; /* by column */
    bool has_place[RINGSIDE_MAX_FIELDS];
};

struct csv {
    ARRAY_OF(char *) columns;
    struct type_table layouts;
    struct time_memo memo;
};

static bool starts_with(const uint8_t *text, size_t length, const char *start)
{
    return length >= strlen(start) && memcmp(text, start, strlen(start)) == 0;
}

/*
 * Whether a spreadsheet might run it. Some skip blanks first, and some take the full-width signs. Text that begins
 * with an apostrophe gets another, so that taking one off always gives back the original.
 */
static bool needs_guard(const uint8_t *text, size_t length)
{
    static const char *const signs[] = {"＝", "＋", "－", "＠", "\u00a0", "\u3000", "\ufeff"};
    if (length > 0 && text[0] == '\'')
        return true;
    for (; length > 0 && text[0] == ' '; length--)
        text++;
    if (length == 0 || text[0] < 0x80)
        return length > 0 && (text[0] < ' ' || strchr("=+-@", text[0]));
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (starts_with(text, length, signs[i]))
            return true;
    return false;
}

/* All text that is not the server's own goes through here. A NUL stops many readers, so it is replaced. */
static void append_text(struct buffer *out, const void *text, size_t length)
{
    const uint8_t *from = text;
    char *at = json_put_literal(buffer_reserve(out, 3 * length + sizeof "\"'\""), "\"");
    if (needs_guard(from, length))
        *at++ = '\'';
    for (size_t done = 0, size; done < length; done += size) {
        bool valid = from[done] != '\0';
        size = from[done] < 0x80 ? 1 : utf8_sequence(from + done, length - done, &valid);
        if (from[done] == '"')
            *at++ = '"';
        if (valid && size == 1)
            *at++ = (char)from[done];
        else
            at = valid ? mempcpy(at, from + done, size) : json_put_literal(at, UTF8_REPLACEMENT);
    }
    buffer_end_at(out, json_put_literal(at, "\""));
}

static void append_text_cell(struct buffer *out, const char *text)
{
    buffer_append_text(out, ",");
    append_text(out, text, strlen(text));
}

static void append_commas(struct buffer *out, size_t count)
{
    memset(buffer_reserve(out, count), ',', count);
    out->length += count;
}

static void append_value(struct buffer *out, const struct field_value *value)
{
    if (value_has_bytes(value) && !value->bytes)
        return;
    if (value->type == RINGSIDE_TYPE_STR) {
        append_text(out, value->bytes, value->length);
    } else if (value->type == RINGSIDE_TYPE_BYTES || (value_is_real(value) && !isfinite(value->real))) {
        /* Base64 may begin with a plus, and -Infinity is no number to a spreadsheet. */
        AUTO_FREE char *text = allocate(value_room(value));
        append_text(out, text, (size_t)(value_put_bare(text, value) - text));
    } else {
        buffer_end_at(out, value_put_bare(buffer_reserve(out, JSON_SCALAR_ROOM), value));
    }
}

/* `csv->columns.count` if it has none. */
static size_t find_column(const struct csv *csv, const char *name)
{
    size_t column = 0;
    while (column < csv->columns.count && strcmp(csv->columns.items[column], name) != 0)
        column++;
    return column;
}

static struct layout *lay_out(const struct csv *csv, const struct event_type *type)
{
    const struct schema *schema = &type->schema;
    struct layout *layout = allocate_zeroed(sizeof *layout);
    append_text_cell(&layout->process, type->origin->id.text);
    append_text_cell(&layout->process, type->origin->name);
    buffer_printf(&layout->process, ",%u,", type->origin->pid);
    if (type->number == BUILTIN_LOST || type->number == BUILTIN_NO_SCHEMA) {
        append_commas(&layout->event, 2);
    } else {
        append_text_cell(&layout->event, schema->provider);
        append_text_cell(&layout->event, schema->name);
    }
    buffer_printf(&layout->event, ",%s,", type->number == BUILTIN_LOST ? "" : level_names[schema->level]);
    for (size_t column = 0; column < csv->columns.count; column++) {
        size_t field = 0;
        while (field < schema->field_count && strcmp(schema->fields[field].name, csv->columns.items[column]) != 0)
            field++;
        if (field == schema->field_count)
            continue;
        layout->has_place[field] = true;
        layout->places[layout->placed].column = (uint16_t)column;
        layout->places[layout->placed++].field = (uint16_t)field;
    }
    return layout;
}

static void free_layout(void *value)
{
    struct layout *layout = value;
    buffer_free(&layout->process);
    buffer_free(&layout->event);
    free(layout);
}

static const struct layout *layout_of(struct csv *csv, struct event_type *type)
{
    struct layout *layout = type_table_find(&csv->layouts, type);
    if (!layout)
        type_table_add(&csv->layouts, type, layout = lay_out(csv, type));
    return layout;
}

/* From the activity to before the count. */
static char *put_context(char *at, const struct log_record *record)
{
    const struct record_context *context = log_record_context(record);
    if (!context)
        return json_put_literal(at, ",,,,,");
    if (record_activity(record))
        at = value_put_hex(at, context->activity, ACTIVITY_BYTES);
    *at++ = ',';
    if (context->span) {
        at = value_put_span_id(at, context->span);
        at = stpcpy(at, context->span_phase == SPAN_NONE    ? ",inside"
                        : context->span_phase == SPAN_BEGIN ? ",begin"
                                                            : ",end");
    } else {
        *at++ = ',';
    }
    *at++ = ',';
    if (context->parent)
        at = value_put_span_id(at, context->parent);
    *at++ = ',';
    if (context->span_phase == SPAN_END || context->span_phase == SPAN_END_UNMATCHED)
        at = value_put_integer(at, context->duration);
    return json_put_literal(at, ",");
}

/* From after the note to the row's end. */
static void append_fields(struct buffer *out, const struct csv *csv, const struct layout *layout,
                          const struct log_record *record)
{
    AUTO_ATTRIBUTES fields;
    attributes_init(&fields, log_record_is_loss(record) ? NULL : record);
    size_t cells = 0;
    if (log_record_has_fields(record)) {
        for (size_t i = 0; i < layout->placed; i++) {
            append_commas(out, layout->places[i].column + 1 - cells);
            cells = layout->places[i].column + 1U;
            append_value(out, &fields.items[layout->places[i].field].value);
        }
        size_t others = 0;
        for (size_t i = 0; i < fields.count; i++)
            if (!layout->has_place[i])
                fields.items[others++] = fields.items[i];
        fields.count = others;
    }
    append_commas(out, csv->columns.count + 1 - cells);
    if (fields.count > 0) {
        AUTO_BUFFER json = {0};
        attributes_write_json(&json, &fields);
        append_text(out, json.bytes, json.length);
    }
    buffer_append_text(out, ",");
    if (record_append_stack(&fields.stack, record, '\n'))
        append_text(out, buffer_text(&fields.stack), fields.stack.length);
    buffer_append_text(out, "\r\n");
}

static void write_records(struct exporter *exporter, const struct log_stretch *records, uint64_t seq)
{
    struct csv *csv = exporter->state;
    struct buffer *out = exporter->out;
    FOR_EACH_RECORD (record, records) {
        const struct layout *layout = layout_of(csv, record->type);
        bool lost = log_record_is_loss(record);
        char *at = buffer_reserve(out, layout->process.length + layout->event.length + 8 * (size_t)JSON_SCALAR_ROOM);
        at = json_put_digits(lost ? json_put_literal(at, "lost,") : json_put_literal(at, "event,"), seq++);
        at = json_put_bare_time(json_put_literal(at, ","), record->time, &csv->memo);
        at = mempcpy(at, layout->process.bytes, layout->process.length);
        if (record->tid || !lost)
            at = json_put_digits(at, record->tid);
        at = put_context(mempcpy(at, layout->event.bytes, layout->event.length), record);
        if (lost)
            at = json_put_digits(at, log_record_loss_count(record));
        buffer_end_at(out, json_put_literal(at, ","));
        if (record_span_phase(record) == SPAN_END_UNMATCHED)
            buffer_append_text(out, "its begin was not seen");
        append_fields(out, csv, layout, record);
    }
}

static void write_note(struct exporter *exporter, const struct export_note *note)
{
    const struct csv *csv = exporter->state;
    struct buffer *out = exporter->out;
    buffer_append_text(out, export_note_names[note->kind]);
    append_commas(out, COUNT_OF(fixed_columns) - 2);
    if (note->count > 0)
        buffer_end_at(out, json_put_digits(buffer_reserve(out, JSON_SCALAR_ROOM), note->count));
    append_text_cell(out, note->text);
    append_commas(out, csv->columns.count + 2);
    buffer_append_text(out, "\r\n");
}

static bool is_taken(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(fixed_columns); i++)
        if (strcmp(name, fixed_columns[i]) == 0)
            return true;
    return strcmp(name, OTHER_FIELDS) == 0 || strcmp(name, STACK) == 0 ||
           strncmp(name, FIELD_PREFIX, strlen(FIELD_PREFIX)) == 0;
}

static void write_header(struct exporter *exporter)
{
    const struct csv *csv = exporter->state;
    for (size_t i = 0; i < COUNT_OF(fixed_columns); i++)
        buffer_printf(exporter->out, "%s%s", i > 0 ? "," : "", fixed_columns[i]);
    for (size_t i = 0; i < csv->columns.count; i++) {
        const char *name = csv->columns.items[i];
        AUTO_FREE char *title = format_string("%s%s", is_taken(name) ? FIELD_PREFIX : "", name);
        append_text_cell(exporter->out, title);
    }
    buffer_append_text(exporter->out, "," OTHER_FIELDS "," STACK "\r\n");
}

static void add_columns(struct csv *csv, const struct event_type *type, const struct filter *filter)
{
    struct bound_filter bound = filter_bind(filter, type);
    bool may_appear = bound.verdict != FILTER_NEVER && type->number != BUILTIN_LOST;
    bound_filter_clear(&bound);
    for (size_t i = 0; may_appear && i < type->schema.field_count; i++) {
        const char *name = type->schema.fields[i].name;
        if (csv->columns.count < LIMIT_CSV_FIELD_COLUMNS && find_column(csv, name) == csv->columns.count)
            ARRAY_APPEND(&csv->columns, copy_string(name));
    }
}

static void open_csv(struct exporter *exporter)
{
    struct csv *csv = exporter->state = allocate_zeroed(sizeof *csv);
    event_type_list types = {0};
    session_types(exporter->reader.session, &types);
    for (size_t i = 0; i < types.count; i++)
        add_columns(csv, types.items[i], exporter->selection.filter);
    free(types.items);
}

static void close_csv(struct exporter *exporter)
{
    struct csv *csv = exporter->state;
    for (size_t i = 0; i < csv->columns.count; i++)
        free(csv->columns.items[i]);
    free(csv->columns.items);
    type_table_clear(&csv->layouts, free_layout);
    free(csv);
}

const struct export_format csv_format = {
    .name = "csv",
    .media_type = "text/csv; charset=utf-8",
    .extension = "csv",
    .open = open_csv,
    .close = close_csv,
    .begin = write_header,
    .records = write_records,
    .note = write_note,
};

#include "server/exports/otlp/batch.h"

#include <endian.h>
#include <xxhash.h>

#include "server/base/protobuf.h"
#include "server/exports/attributes.h"

/* Field numbers, by message. The wrappers of logs and of spans are alike. */
enum {
    REQUEST_RESOURCES = 1,
    GROUP_RESOURCE = 1,
    GROUP_SCOPES = 2,
    SCOPED_SCOPE = 1,
    SCOPED_ITEMS = 2
};
enum {
    RESOURCE_ATTRIBUTES = 1,
    SCOPE_NAME = 1,
    PAIR_KEY = 1,
    PAIR_VALUE = 2
};
enum {
    ANY_STRING = 1,
    ANY_BOOL = 2,
    ANY_INT = 3,
    ANY_DOUBLE = 4,
    ANY_BYTES = 7
};
enum {
    LOG_TIME = 1,
    LOG_SEVERITY = 2,
    LOG_SEVERITY_TEXT = 3,
    LOG_BODY = 5,
    LOG_ATTRIBUTES = 6,
    LOG_TRACE_ID = 9,
    LOG_SPAN_ID = 10,
    LOG_OBSERVED_TIME = 11,
    LOG_EVENT_NAME = 12
};
enum {
    SPAN_TRACE_ID = 1,
    SPAN_ID = 2,
    SPAN_PARENT_ID = 4,
    SPAN_NAME = 5,
    SPAN_KIND = 6,
    SPAN_START_TIME = 7,
    SPAN_END_TIME = 8,
    SPAN_ATTRIBUTES = 9
};

#define KIND_INTERNAL 1

/* FATAL, ERROR, WARN, INFO and DEBUG. */
static const unsigned severities[] = {
    [RINGSIDE_LEVEL_CRITICAL] = 21, [RINGSIDE_LEVEL_ERROR] = 17,  [RINGSIDE_LEVEL_WARNING] = 13,
    [RINGSIDE_LEVEL_INFO] = 9,      [RINGSIDE_LEVEL_VERBOSE] = 5,
};

/* The items of one provider in one process. The batch's table of types keeps these two alive. */
struct otlp_scope {
    const struct origin *origin; /* NULL for the server's own notes */
    const char *name;
    struct buffer items[OTLP_SIGNALS];
};

/* A log record or a span. */
struct item {
    const char *name;
    const char *body;
    enum ringside_level level;
    int64_t start;
    int64_t end;
    uint8_t trace[ACTIVITY_BYTES];
    bool has_trace;
    uint64_t span;
    uint64_t parent;
};

static struct otlp_scope *find_scope(struct otlp_batch *batch, const struct origin *origin, const char *name)
{
    for (size_t i = 0; i < batch->scopes.count; i++)
        if (batch->scopes.items[i]->origin == origin && strcmp(batch->scopes.items[i]->name, name) == 0)
            return batch->scopes.items[i];
    struct otlp_scope *scope = allocate(sizeof *scope);
    *scope = (struct otlp_scope){.origin = origin, .name = name};
    ARRAY_APPEND(&batch->scopes, scope);
    return scope;
}

static struct otlp_scope *scope_of(struct otlp_batch *batch, struct event_type *type)
{
    struct otlp_scope *scope = type_table_find(&batch->scope_of_type, type);
    if (!scope)
        type_table_add(&batch->scope_of_type, type, scope = find_scope(batch, type->origin, shown_provider(type)));
    return scope;
}

/* NULL is the empty value. The protocol has no unsigned integer, so one that is too large goes as text. */
static void write_value(struct buffer *out, const struct field_value *value)
{
    char text[JSON_SCALAR_ROOM];
    if (value_has_bytes(value) && !value->bytes)
        return;
    if (value->type == RINGSIDE_TYPE_STR)
        protobuf_text(out, ANY_STRING, value->bytes, value->length);
    else if (value->type == RINGSIDE_TYPE_BYTES)
        protobuf_bytes(out, ANY_BYTES, value->bytes, value->length);
    else if (value_is_real(value))
        protobuf_double(out, ANY_DOUBLE, value->real);
    else if (value->type == RINGSIDE_TYPE_PTR || (!value_is_signed(value) && value->number > INT64_MAX))
        protobuf_bytes(out, ANY_STRING, text, (size_t)(value_put_bare(text, value) - text));
    else
        protobuf_varint(out, value->type == RINGSIDE_TYPE_BOOL ? ANY_BOOL : ANY_INT, value->number);
}

static void write_attributes(struct buffer *out, unsigned field, const struct attributes *attributes)
{
    for (size_t i = 0; i < attributes->count; i++) {
        size_t pair = protobuf_begin(out, field);
        protobuf_string(out, PAIR_KEY, attributes->items[i].name);
        size_t value = protobuf_begin(out, PAIR_VALUE);
        write_value(out, &attributes->items[i].value);
        protobuf_end(out, value);
        protobuf_end(out, pair);
    }
}

static void write_span_id(struct buffer *out, unsigned field, uint64_t id)
{
    uint64_t ordered = htobe64(id);
    if (id)
        protobuf_bytes(out, field, &ordered, sizeof ordered);
}

static void write_log(struct buffer *out, const struct item *item, const struct attributes *attributes)
{
    protobuf_fixed64(out, LOG_TIME, (uint64_t)item->start);
    protobuf_fixed64(out, LOG_OBSERVED_TIME, (uint64_t)item->start);
    protobuf_varint(out, LOG_SEVERITY, severities[item->level]);
    protobuf_string(out, LOG_SEVERITY_TEXT, level_names[item->level]);
    protobuf_string(out, LOG_EVENT_NAME, item->name);
    size_t body = protobuf_begin(out, LOG_BODY);
    protobuf_string(out, ANY_STRING, item->body);
    protobuf_end(out, body);
    write_attributes(out, LOG_ATTRIBUTES, attributes);
    if (item->has_trace)
        protobuf_bytes(out, LOG_TRACE_ID, item->trace, sizeof item->trace);
    write_span_id(out, LOG_SPAN_ID, item->span);
}

static void write_span(struct buffer *out, const struct item *item, const struct attributes *attributes)
{
    protobuf_bytes(out, SPAN_TRACE_ID, item->trace, sizeof item->trace);
    write_span_id(out, SPAN_ID, item->span);
    write_span_id(out, SPAN_PARENT_ID, item->parent);
    protobuf_string(out, SPAN_NAME, item->name);
    protobuf_varint(out, SPAN_KIND, KIND_INTERNAL);
    protobuf_fixed64(out, SPAN_START_TIME, (uint64_t)item->start);
    protobuf_fixed64(out, SPAN_END_TIME, (uint64_t)item->end);
    write_attributes(out, SPAN_ATTRIBUTES, attributes);
}

static void add_item(struct otlp_batch *batch, struct otlp_scope *scope, enum otlp_signal signal,
                     const struct item *item, const struct attributes *attributes)
{
    struct buffer *out = &scope->items[signal];
    size_t before = out->length, start = protobuf_begin(out, SCOPED_ITEMS);
    (signal == OTLP_LOGS ? write_log : write_span)(out, item, attributes);
    protobuf_end(out, start);
    batch->items[signal]++;
    batch->bytes += out->length - before;
}

static void invent_trace(uint8_t trace[ACTIVITY_BYTES], const char *process, uint64_t root)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(process, strlen(process), root);
    memcpy(trace, &hash, ACTIVITY_BYTES);
}

/* A span must be in a trace. With no activity, that is one for the span's root. */
static bool find_trace(const struct otlp_batch *batch, const struct log_record *record, uint8_t trace[ACTIVITY_BYTES])
{
    const struct record_context *context = log_record_context(record);
    const struct origin *origin = record->type->origin;
    const uint8_t *activity = record_activity(record);
    if (!activity && !(context && context->span))
        return false;
    const struct open_span *open = activity ? NULL : open_spans_find(&batch->open, origin, context->span);
    if (!activity && !open && context->parent)
        open = open_spans_find(&batch->open, origin, context->parent);
    if (activity || open)
        memcpy(trace, activity ? activity : open->trace, ACTIVITY_BYTES);
    else
        invent_trace(trace, origin->id.text, context->parent ? context->parent : context->span);
    return true;
}

/* What is missing must show whichever signal is wanted, so with no logs it is a span that takes no time. */
static enum otlp_signal signal_for_remark(const struct otlp_batch *batch, struct item *item)
{
    item->level = RINGSIDE_LEVEL_WARNING;
    if (batch->wanted[OTLP_LOGS])
        return OTLP_LOGS;
    item->span = (uint64_t)time_now(CLOCK_REALTIME) + batch->bytes;
    invent_trace(item->trace, item->name, item->span);
    return OTLP_SPANS;
}

/* `flag` names an attribute that is true, or is NULL. */
static void add_record(struct otlp_batch *batch, const struct log_record *record, uint64_t seq, struct item item,
                       const char *flag)
{
    const struct record_context *context = log_record_context(record);
    enum otlp_signal signal = record_span_phase(record) == SPAN_NONE ? OTLP_LOGS : OTLP_SPANS;
    item.name = item.body = shown_name(record->type);
    item.level = record->type->schema.level;
    item.has_trace = find_trace(batch, record, item.trace);
    item.span = context ? context->span : 0;
    item.parent = context ? context->parent : 0;
    if (log_record_is_loss(record))
        signal = signal_for_remark(batch, &item);
    if (!batch->wanted[signal])
        return;

    AUTO_ATTRIBUTES attributes;
    attributes_init(&attributes, record);
    attributes_add_number(&attributes, "ringside.seq", seq);
    struct thread_name thread = origin_thread_name(record->type->origin, record->tid);
    if (record->tid)
        attributes_add_number(&attributes, "thread.id", record->tid);
    if (thread.text[0])
        attributes_add_text(&attributes, "thread.name", thread.text);
    attributes_add_stack(&attributes, "code.stacktrace", record);
    if (flag)
        attributes_add_flag(&attributes, flag);
    add_item(batch, scope_of(batch, record->type), signal, &item, &attributes);
}

static void begin_span(struct otlp_batch *batch, const struct log_record *record, uint64_t seq)
{
    uint8_t trace[ACTIVITY_BYTES] = {0};
    find_trace(batch, record, trace);
    memcpy(open_spans_add(&batch->open, record, seq)->trace, trace, sizeof trace);
}

/* Its end may yet come and be sent under the span's id, so the begin is only remarked on. */
static void forget_span(struct otlp_batch *batch, struct selection *selection, struct open_span *open)
{
    if (batch->wanted[OTLP_SPANS] && selection_takes(selection, &open->begin)) {
        struct item item = {.name = shown_name(open->begin.type),
                            .body = "the span began, and too many are open to wait for its end"};
        item.start = item.end = MAX(open->begin.time, 0);
        AUTO_ATTRIBUTES attributes;
        attributes_init(&attributes, &open->begin);
        attributes_add_context(&attributes, &open->begin);
        attributes_add_flag(&attributes, "ringside.begin");
        enum otlp_signal signal = signal_for_remark(batch, &item);
        add_item(batch, scope_of(batch, open->begin.type), signal, &item, &attributes);
    }
    open_spans_remove(&batch->open, open);
}

void otlp_batch_add(struct otlp_batch *batch, struct selection *selection, const struct log_record *record,
                    uint64_t seq)
{
    enum span_phase phase = record_span_phase(record);
    struct open_span *open =
        phase == SPAN_NONE ? NULL
                           : open_spans_find(&batch->open, record->type->origin, log_record_context(record)->span);
    batch->latest = MAX(batch->latest, record->time);
    if (phase == SPAN_BEGIN) {
        if (open)
            forget_span(batch, selection, open);
        begin_span(batch, record, seq);
        while (open_spans_are_too_many(&batch->open))
            forget_span(batch, selection, batch->open.oldest);
        return;
    }
    int64_t time = MAX(record->time, 0);
    if (selection_takes(selection, record))
        add_record(batch, record, seq,
                   (struct item){.start = phase == SPAN_NONE ? time : span_start(open, record), .end = time},
                   phase == SPAN_END_UNMATCHED ? "ringside.begin_unseen" : NULL);
    if (open)
        open_spans_remove(&batch->open, open);
}

bool otlp_batch_add_unfinished(struct otlp_batch *batch, struct selection *selection)
{
    struct open_span *open = batch->open.oldest;
    if (!open)
        return false;
    if (selection_takes(selection, &open->begin))
        add_record(batch, &open->begin, open->seq,
                   (struct item){.start = MAX(open->begin.time, 0), .end = batch->latest}, "ringside.unfinished");
    open_spans_remove(&batch->open, open);
    return true;
}

void otlp_batch_add_note(struct otlp_batch *batch, const struct export_note *note)
{
    struct item item = {.name = export_note_names[note->kind], .body = note->text};
    item.start = item.end = batch->latest ? batch->latest : time_now(CLOCK_REALTIME);
    AUTO_ATTRIBUTES attributes;
    attributes_of_note(&attributes, note);
    enum otlp_signal signal = signal_for_remark(batch, &item);
    add_item(batch, find_scope(batch, NULL, OWN_PROVIDER), signal, &item, &attributes);
}

static void write_resource(struct buffer *out, const struct origin *origin)
{
    AUTO_ATTRIBUTES attributes;
    attributes_init(&attributes, NULL);
    attributes_add_text(&attributes, "service.name", origin ? origin->name : "ringside");
    if (origin) {
        attributes_add_text(&attributes, "service.instance.id", origin->id.text);
        attributes_add_number(&attributes, "process.pid", origin->pid);
    }
    if (origin && origin->runtime)
        attributes_add_text(&attributes, "process.runtime.name", origin->runtime);
    size_t start = protobuf_begin(out, GROUP_RESOURCE);
    write_attributes(out, RESOURCE_ATTRIBUTES, &attributes);
    protobuf_end(out, start);
}

void otlp_batch_write(const struct otlp_batch *batch, enum otlp_signal signal, struct buffer *request)
{
    for (size_t i = 0; i < batch->scopes.count; i++) {
        const struct otlp_scope *scope = batch->scopes.items[i];
        if (scope->items[signal].length == 0)
            continue;
        size_t group = protobuf_begin(request, REQUEST_RESOURCES);
        write_resource(request, scope->origin);
        size_t scoped = protobuf_begin(request, GROUP_SCOPES), head = protobuf_begin(request, SCOPED_SCOPE);
        protobuf_string(request, SCOPE_NAME, scope->name);
        protobuf_end(request, head);
        buffer_append(request, scope->items[signal].bytes, scope->items[signal].length);
        protobuf_end(request, scoped);
        protobuf_end(request, group);
    }
}

void otlp_batch_empty(struct otlp_batch *batch)
{
    for (size_t i = 0; i < batch->scopes.count; i++) {
        buffer_free(&batch->scopes.items[i]->items[OTLP_LOGS]);
        buffer_free(&batch->scopes.items[i]->items[OTLP_SPANS]);
        free(batch->scopes.items[i]);
    }
    batch->scopes.count = batch->bytes = batch->items[OTLP_LOGS] = batch->items[OTLP_SPANS] = 0;
    type_table_clear(&batch->scope_of_type, NULL);
}

void otlp_batch_free(struct otlp_batch *batch)
{
    otlp_batch_empty(batch);
    free(batch->scopes.items);
    open_spans_clear(&batch->open);
    *batch = (struct otlp_batch){0};
}

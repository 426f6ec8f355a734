#include "server/attach/dotnet/tracing.h"

#include "server/attach/dotnet/layout.h"
#include "server/attach/dotnet/pauses.h"
#include "server/base/limits.h"
#include "server/sessions/direct_intake.h"

/*
 * GC, contention, exceptions and threads. All keywords would not do for "all": some make the runtime collect and dump
 * its heap, or compile differently.
 */
#define DEFAULT_RUNTIME_KEYWORDS (0x1 | 0x4000 | 0x8000 | 0x10000)

/* For a stream that worked and then broke. The first may go to a relay that is still dying. */
#define RESTARTS 3

struct trace {
    LIST_ENTRY(trace) entry;
    struct dotnet_tracing *tracing;
    struct session *session;
    struct dotnet_stream *stream; /* NULL if the session takes nothing from .NET, or once that has ended */
    struct buffer payload;
    struct dotnet_pause pause;
    unsigned restarts_left;
    bool is_restart;

    /* EventPipe cannot change a stream, so new entries get a new one, which takes over once it runs. */
    uint32_t entries_serial;
    int64_t since;
    int64_t until;
};

/* What is kept with each of a stream's types. */
struct type_notes {
    bool wanted;
    bool described;
    struct dotnet_layout layout;
    struct log_pen pen;
    struct log_pen raw_pen; /* each has no type until it is first needed */
};

/* ---- Events ---- */

static bool same_schema(const struct schema *a, const struct schema *b)
{
    bool same = a->id == b->id && a->level == b->level && a->keywords == b->keywords &&
                a->field_count == b->field_count && !strcmp(a->name, b->name) && !strcmp(a->provider, b->provider);
    for (size_t i = 0; same && i < a->field_count; i++)
        same = a->fields[i].type == b->fields[i].type && !strcmp(a->fields[i].name, b->fields[i].name);
    return same;
}

/* Every stream describes its events anew. NULL if there are too many. */
static struct event_type *type_for(struct process *process, const struct nettrace_type *type, bool raw)
{
    struct dotnet_schema described;
    dotnet_schema_read(&described, type);
    if (raw)
        dotnet_schema_make_raw(&described);
    for (size_t i = 0; i < process->outside_types.count; i++)
        if (same_schema(&process->outside_types.items[i]->schema, &described.schema))
            return process->outside_types.items[i];
    if (process->outside_types.count >= LIMIT_DOTNET_EVENT_TYPES || schema_check(&described.schema) != 0)
        return NULL;
    return process_add_outside_type(process, &described.schema);
}

static struct type_notes *notes_on(const struct trace *trace, struct nettrace_type *type)
{
    if (type->notes)
        return type->notes;
    struct dotnet_schema described;
    struct type_notes *notes = type->notes = allocate_zeroed(sizeof *notes);
    const struct schema *schema = &described.schema;
    notes->described = dotnet_schema_read(&described, type);
    notes->layout = described.layout;
    /* EventPipe adds an account of the process to every stream. */
    notes->wanted = strcmp(schema->provider, "Microsoft-DotNETCore-EventPipe") != 0 &&
                    session_spec_takes(&trace->session->spec, schema->provider, schema->level, schema->keywords);
    return notes;
}

static void take_loss(void *context, uint32_t tid, uint64_t count)
{
    struct trace *trace = context;
    trace->pause.span = 0; /* its end may be among the lost, and the next one is another's */
    direct_intake_loss(trace->tracing->process, trace->session, tid, count);
}

static void take_event(void *context, const struct nettrace_event *event)
{
    struct trace *trace = context;
    struct process *process = trace->tracing->process;
    struct type_notes *notes = notes_on(trace, event->type);
    int64_t time = event->time + dotnet_stream_clock_offset(trace->stream);
    if (!notes->wanted || time < trace->since || time >= trace->until)
        return;
    struct buffer *payload = &trace->payload;
    bool raw = !notes->described || !dotnet_payload_convert(&notes->layout, event->payload, payload);
    if (raw) {
        payload->length = 0;
        buffer_append(payload, &(uint32_t){(uint32_t)event->payload.left}, 4);
        buffer_append(payload, event->payload.at, event->payload.left);
    }
    struct log_pen *pen = raw ? &notes->raw_pen : &notes->pen;
    if (!pen->type)
        pen->type = type_for(process, event->type, raw);
    if (!pen->type || payload->length > RINGSIDE_MAX_PAYLOAD) {
        take_loss(trace, event->tid, 1);
        return;
    }
    struct intake_event converted = {time, payload->bytes, (uint32_t)payload->length, event->tid, NULL};
    direct_intake_event(process, trace->session, pen, &converted);
    dotnet_pause_observe(&trace->pause, process, trace->session, pen->type, &converted);
}

/* ---- Streams ---- */

struct provider_list {
    struct rule items[LIMIT_SESSION_PROVIDERS + 1];
    size_t count;
};

/* EventPipe heeds one entry a provider. What their union lets through besides is dropped on arrival. */
static void add_provider(struct provider_list *list, const char *name, unsigned level, uint64_t keywords)
{
    struct rule *entry = list->items;
    while (entry < list->items + list->count && strcmp(entry->provider, name) != 0)
        entry++;
    list->count += entry == list->items + list->count;
    entry->provider = name;
    entry->level = MAX(entry->level, level ? level : RINGSIDE_LEVEL_VERBOSE);
    entry->keywords |= keywords;
}

static void list_providers(struct provider_list *list, struct process *process, const struct session_spec *spec)
{
    for (size_t i = 0; i < spec->rules.count; i++) {
        const struct rule *rule = &spec->rules.items[i];
        bool is_pattern = strpbrk(rule->provider, "*?");
        if (glob_matches(rule->provider, RUNTIME_PROVIDER)) {
            /* A mask that was meant for every provider must not set off a heap dump. */
            uint64_t allowed = is_pattern || !rule->keywords ? DEFAULT_RUNTIME_KEYWORDS : UINT64_MAX;
            uint64_t keywords = (rule->keywords ? rule->keywords : UINT64_MAX) & allowed;
            if (keywords)
                add_provider(list, RUNTIME_PROVIDER, rule->level, keywords);
        } else if (glob_matches(rule->provider, CODE_PROVIDER)) {
            continue;
        } else if (is_pattern) {
            process_warn(process, "\"%s\" enables no EventSource: .NET needs the whole name of each", rule->provider);
        } else {
            add_provider(list, rule->provider, rule->level, rule->keywords ? rule->keywords : UINT64_MAX);
        }
    }
}

static void cut_off(struct trace *trace, const char *cause)
{
    struct process *process = trace->tracing->process;
    process_warn(process, "a session lacks .NET events: %s", cause);
    direct_intake_cut_off(process, trace->session);
}

static void start_stream(struct trace *trace)
{
    struct dotnet_tracing *tracing = trace->tracing;
    struct provider_list list = {0};
    list_providers(&list, tracing->process, &trace->session->spec);
    size_t streams = 0;
    const struct trace *other;
    LIST_FOREACH (other, &tracing->traces, entry)
        streams += other->stream != NULL;
    if (list.count > 0 && streams >= LIMIT_DOTNET_SESSIONS)
        cut_off(trace, "too many sessions take them already");
    else if (list.count > 0)
        trace->stream = dotnet_stream_start(tracing->port, &(struct dotnet_subscription){list.items, list.count, false},
                                            (struct nettrace_listener){take_event, take_loss, trace}, tracing->signal);
}

static void begin_if_new(void *context, struct session *session)
{
    struct dotnet_tracing *tracing = context;
    struct trace *trace;
    int64_t since = INT64_MIN;
    LIST_FOREACH (trace, &tracing->traces, entry) {
        if (trace->session == session && trace->entries_serial == session->entries_serial)
            return;
        since = trace->session == session ? INT64_MAX : since;
    }
    if (session->phase > SESSION_RUNNING)
        return;
    trace = allocate(sizeof *trace);
    *trace = (struct trace){
        .tracing = tracing,
        .session = session_hold(session),
        .entries_serial = session->entries_serial,
        .since = since,
        .until = INT64_MAX,
    };
    LIST_INSERT_HEAD(&tracing->traces, trace, entry);
    start_stream(trace);
}

static void discard(struct trace *trace)
{
    LIST_REMOVE(trace, entry);
    dotnet_stream_destroy(&trace->stream);
    session_release(trace->session);
    buffer_free(&trace->payload);
    free(trace);
}

static void take_over(struct trace *successor)
{
    successor->since = time_now(CLOCK_MONOTONIC);
    for (struct trace *older = LIST_NEXT(successor, entry); older; older = LIST_NEXT(older, entry))
        if (older->session == successor->session)
            older->until = MIN(older->until, successor->since);
}

/* Returns whether the stream is as its session wants it. */
static bool advance_trace(struct trace *trace)
{
    bool wanted = trace->session->phase <= SESSION_RUNNING && trace->until == INT64_MAX;
    if (wanted && trace->since == INT64_MAX && (!trace->stream || trace->stream->state >= STREAM_RUNNING))
        take_over(trace);
    if (trace->stream && dotnet_stream_is_over(trace->stream)) {
        const char *fault = trace->stream->fault;
        if (fault && trace->stream->session)
            trace->restarts_left = RESTARTS;
        dotnet_stream_destroy(&trace->stream);
        if (fault)
            cut_off(trace, fault);
        /*
         * The runtime may disable a broken session twice. Its ids are addresses, so the second time can end the next
         * session, cleanly. Any other clean end that nobody asked for is the runtime's own.
         */
        bool is_broken = fault || trace->is_restart;
        if (is_broken && trace->restarts_left > 0 && wanted && !trace->tracing->port_is_gone) {
            trace->restarts_left--;
            trace->is_restart = true;
            start_stream(trace);
        }
    }
    if (!trace->stream)
        return true;
    if (wanted)
        return trace->stream->state == STREAM_RUNNING;
    dotnet_stream_stop(trace->stream);
    /* A runtime that has yet to start has written nothing, and ends no stream until it does start. */
    return trace->tracing->process->state == PROCESS_SUSPENDED;
}

bool dotnet_tracing_advance(struct dotnet_tracing *tracing)
{
    if (!tracing->port_is_gone)
        direct_intake_each_session(tracing->process, begin_if_new, tracing);
    bool settled = true;
    for (struct trace *trace = LIST_FIRST(&tracing->traces), *next; trace; trace = next) {
        next = LIST_NEXT(trace, entry);
        if (trace->session->phase == SESSION_STOPPED || (trace->until != INT64_MAX && !trace->stream))
            discard(trace);
        else
            settled &= advance_trace(trace);
    }
    return settled;
}

bool dotnet_tracing_has_ended(const struct dotnet_tracing *tracing)
{
    const struct trace *trace;
    LIST_FOREACH (trace, &tracing->traces, entry)
        if (!dotnet_stream_is_over(trace->stream))
            return false;
    return true;
}

void dotnet_tracing_clear(struct dotnet_tracing *tracing)
{
    for (struct trace *trace = LIST_FIRST(&tracing->traces), *next; trace; trace = next) {
        next = LIST_NEXT(trace, entry);
        if (trace->stream && trace->stream->state != STREAM_COMPLETE)
            direct_intake_cut_off(tracing->process, trace->session);
        discard(trace);
    }
}

#include "agent/listeners/delivery.h"

#include "agent/context.h"
#include "agent/listeners/scratch.h"
#include "agent/listeners/table.h"
#include "agent/registry.h"
#include "proto/payload.h"

/* A string's NUL takes less room than its length did in the payload. */
struct decoded {
    struct ringside_record record;
    struct ringside_value values[RINGSIDE_MAX_FIELDS];
    char text[RINGSIDE_MAX_PAYLOAD];
};

_Static_assert(sizeof(struct decoded) <= SCRATCH_BYTES, "a block holds the largest record");

/* For each callback that the thread is in, outermost first: its slot plus one, or 0 between two. */
static THREAD_LOCAL uint8_t entered[MAX_DEPTH];
static THREAD_LOCAL uint8_t depth;

void hearing_prepare(struct hearing *hearing, const uint32_t *taking)
{
    /* The generation first: the bits that are read after it cannot mean an older listener in the same slot. */
    hearing->generation = load_acquire(&listeners_generation);
    hearing->listeners = load_acquire(taking);
    hearing->trace_flags = thread_context.trace_flags;
    hearing->time = time_now(CLOCK_REALTIME);
    hearing->duration = 0;
}

static struct ringside_value decode_field(const struct ringside_field *field, const uint8_t **from, char **text)
{
    struct field_value taken = payload_take(field->type, from);
    struct ringside_value value = {.name = field->name, .type = field->type};
    if (field->type >= RINGSIDE_TYPE_I8 && field->type <= RINGSIDE_TYPE_I64) {
        value.as_signed = taken.signed_number;
    } else if (field->type == RINGSIDE_TYPE_F32 || field->type == RINGSIDE_TYPE_F64) {
        value.as_double = taken.real;
    } else if (field->type == RINGSIDE_TYPE_BYTES) {
        value.as_bytes = taken.bytes;
        value.length = taken.length;
    } else if (field->type != RINGSIDE_TYPE_STR) {
        value.as_unsigned = taken.number;
    } else if (taken.bytes) {
        value.as_text = *text;
        value.length = taken.length;
        *text = mempcpy(*text, taken.bytes, taken.length);
        *(*text)++ = '\0';
    }
    return value;
}

static void decode_fields(struct decoded *decoded, const struct schema *schema)
{
    struct ringside_record *record = &decoded->record;
    if (!schema_fits_payload(schema, record->payload, record->payload_size)) {
        record->error = UNDECODABLE_MISFIT;
        return;
    }
    const uint8_t *from = record->payload;
    char *text = decoded->text;
    for (size_t i = 0; i < schema->field_count; i++)
        decoded->values[i] = decode_field(&schema->fields[i], &from, &text);
    record->field_count = schema->field_count;
}

static void decode_heading(struct ringside_record *record, const struct schema *schema)
{
    record->size = sizeof *record;
    record->provider = schema->provider;
    record->event = schema->name;
    record->id = schema->id;
    record->level = schema->level;
    record->keywords = schema->keywords;
    record->role = (enum ringside_role)schema->role;
}

static void decode_parts(struct ringside_record *record, const struct hearing *hearing,
                         const struct record_parts *parts)
{
    record->tid = writer_thread_id();
    record->time_ns = hearing->time;
    record->activity = (struct ringside_activity){0};
    if (parts->flags & RECORD_ACTIVITY) {
        memcpy(record->activity.id, parts->activity, sizeof parts->activity);
        record->activity.trace_flags = hearing->trace_flags;
    }
    record->phase = parts->flags & RECORD_BEGIN    ? RINGSIDE_PHASE_BEGIN
                    : parts->flags & RECORD_END    ? RINGSIDE_PHASE_END
                    : parts->flags & RECORD_INSIDE ? RINGSIDE_PHASE_INSIDE
                                                   : RINGSIDE_PHASE_NONE;
    record->activity.span = parts->flags & RECORD_ANY_SPAN ? parts->span : 0;
    record->parent = parts->flags & (RECORD_BEGIN | RECORD_END) ? parts->parent : 0;
    record->duration_ns = hearing->duration;
}

static bool is_meant(const struct listener *listener, const struct hearing *hearing)
{
    return load_ordered(&listener->open) && load_ordered(&listener->generation) <= hearing->generation;
}

static void leave(size_t level)
{
    uint8_t slot = entered[level];
    entered[level] = 0;
    struct listener *listener = slot ? &listeners[slot - 1] : NULL;
    if (listener && fetch_sub(&listener->running, 1) == 1 && !load_ordered(&listener->open))
        futex_wake(&listener->running);
}

static void call_back(const struct hearing *hearing, struct ringside_record *record)
{
    uint8_t level = depth++;
    compiler_fence();
    for (uint32_t left = hearing->listeners; left; left &= left - 1) {
        struct listener *listener = &listeners[__builtin_ctz(left)];
        fetch_add(&listener->running, 1);
        entered[level] = (uint8_t)(listener - listeners + 1);
        if (is_meant(listener, hearing)) {
            record->listener = listener_handle(listener, load_relaxed(&listener->generation));
            listener->callback(record, listener->context);
        }
        leave(level);
    }
    compiler_fence();
    depth = level;
}

static void tell(const struct hearing *hearing, const struct schema *schema, const char *error,
                 const struct record_parts *parts, const void *payload, size_t size)
{
    if (!hearing->listeners)
        return;
    PRESERVE_ERRNO;
    struct decoded *decoded = depth < MAX_DEPTH && locks_held == 0 ? scratch_take() : NULL;
    if (!decoded) {
        listeners_miss(hearing);
        return;
    }
    /* Member by member: clearing the whole first would cost as much as all the decoding. */
    struct ringside_record *record = &decoded->record;
    decode_heading(record, schema);
    decode_parts(record, hearing, parts);
    record->fields = decoded->values;
    record->field_count = 0;
    record->error = error;
    record->payload = payload;
    record->payload_size = size;
    if (!error && !(parts->flags & RECORD_END))
        decode_fields(decoded, schema);
    call_back(hearing, record);
    scratch_give_back(decoded);
}

void listeners_tell(const struct hearing *hearing, const struct schema *schema, const struct record_parts *parts,
                    const void *payload, size_t size)
{
    tell(hearing, schema, NULL, parts, payload, size);
}

void listeners_tell_event(const struct hearing *hearing, const struct ringside_event *event,
                          const struct record_parts *parts, const void *payload, size_t size)
{
    if (event->private_schema) {
        tell(hearing, event->private_schema, NULL, parts, payload, size);
    } else {
        struct schema heading = registry_schema_of(event);
        tell(hearing, &heading, UNDECODABLE_NO_SCHEMA, parts, payload, size);
    }
}

void listeners_miss(const struct hearing *hearing)
{
    for (uint32_t left = hearing->listeners; left; left &= left - 1)
        if (is_meant(&listeners[__builtin_ctz(left)], hearing))
            fetch_add(&listeners[__builtin_ctz(left)].missed, 1);
}

bool listeners_are_calling_back(void)
{
    return depth > 0;
}

void listeners_leave_thread(void)
{
    while (depth > 0)
        leave(--depth);
    scratch_give_back_all();
}

void listeners_continue_in_child(void)
{
    for (size_t slot = 0; slot < COUNT_OF(listeners); slot++)
        listeners[slot].running = 0;
    for (size_t level = 0; level < depth; level++)
        if (entered[level])
            listeners[entered[level] - 1].running++;
    scratch_give_back_all();
}

const struct ringside_value *ringside_record_field(const struct ringside_record *record, const char *name)
{
    for (size_t i = 0; record && name && i < record->field_count; i++)
        if (strcmp(record->fields[i].name, name) == 0)
            return &record->fields[i];
    return NULL;
}

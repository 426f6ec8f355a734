#include "server/agents/delivery.h"

#include "proto/atomics.h"
#include "proto/record_parts.h"
#include "server/agents/event_batch.h"
#include "server/base/memory.h"
#include "server/naming/event_stacks.h"
#include "server/processes/code_refresh.h"

/* The records ahead are in the writer's cache, which is as far away as memory. */
#define PREFETCH_BYTES 1024

#define IMPOSSIBLE_HEADER "it wrote an event with an impossible header"

/* So much of a process's schemas is read whatever the memory budget says. */
#define FEW_SCHEMA_BYTES (64 * KIB)

/* Days of drops at full speed, with no server to read them. More would soon wrap the totals of a shared session. */
#define MOST_LOSSES_AT_ONCE (UINT64_C(1) << 48)

const char *delivery_open(struct delivery *delivery, int memfd, const struct hello *hello)
{
    bool fresh_start = !(hello->flags & HELLO_KEPT_RULES);
    *delivery = (struct delivery){
        .counter_kind = hello->counter_kind,
        .last_pass_at = time_now(CLOCK_MONOTONIC),
        .sorting_orphans = fresh_start,
        .losses_are_orphans = fresh_start,
        .hello_ticks = hello->ticks,
    };
    if (hello->counter_kind != COUNTER_MONOTONIC && hello->counter_kind != PROCESSOR_COUNTER)
        return "it stamps events with a counter that this processor does not have";
    delivery->clock_offset = clock_offset_of(delivery->counter_kind, hello->ticks, hello->wall_time);
    const char *fault = chunk_reader_open(&delivery->reader, memfd, hello->pools, hello->flags & HELLO_ANNEX);
    if (!fault)
        delivery->code_changes_lost = load_ordered(&delivery->reader.memory.header->code_changes_lost);
    return fault;
}

void delivery_close(struct delivery *delivery)
{
    chunk_reader_close(&delivery->reader);
    buffer_free(&delivery->description);
    begun_spans_free(delivery->begun_spans);
}

static bool refuse(struct delivery *delivery, const char *fault)
{
    delivery->fault = fault;
    return false;
}

static bool read_new_schemas(struct delivery *delivery)
{
    struct shared_header *header = delivery->reader.memory.header;
    uint32_t published = load_acquire(&header->schema_bytes);
    if (published == delivery->schema_bytes)
        return true;
    if (published < delivery->schema_bytes || published > SCHEMA_AREA_BYTES)
        return refuse(delivery, "the length of its schemas is impossible");
    size_t size = published - delivery->schema_bytes;
    /* Without them none of its events can be read, so they come before all other work. */
    if (published > FEW_SCHEMA_BYTES && !memory_has_room(MEMORY_REPLIES, size))
        return refuse(delivery, "the server's memory budget has no room for its schemas");
    AUTO_FREE void *copy = memcpy(allocate(size), header->schemas + delivery->schema_bytes, size);
    for (struct byte_reader reader = byte_reader_of(copy, size); reader.left > 0;) {
        struct schema schema;
        struct ringside_field fields[RINGSIDE_MAX_FIELDS];
        if (!schema_read(&reader, &schema, fields) || delivery->process->types.count >= TYPE_LIMIT ||
            (role_reading_field(schema.role) && delivery->process->counters.count >= CELL_COLUMNS))
            return refuse(delivery, "it has a schema that cannot be read");
        process_add_type(delivery->process, &schema);
    }
    delivery->schema_bytes = published;
    return true;
}

static bool check_type(struct delivery *delivery, uint32_t type)
{
    if (type >= delivery->process->types.count && !read_new_schemas(delivery))
        return false;
    return (type >= TYPE_FIRST_SCHEMA ? type < delivery->process->types.count : type == TYPE_NO_SCHEMA) ||
           refuse(delivery, "it wrote an event of a type that it never described");
}

static bool count_loss(void *context, uint32_t type, uint32_t tid, uint64_t count)
{
    struct delivery *delivery = context;
    if (type != TYPE_CODE_CHANGE && !check_type(delivery, type))
        return false;
    event_batch_deliver(delivery->batch);
    if (count > MOST_LOSSES_AT_ONCE)
        return refuse(delivery, "it claims more losses than it can have had");
    if (!delivery->losses_are_orphans)
        intake_loss(delivery->process, type, tid, count);
    else if (type != TYPE_CODE_CHANGE)
        delivery->process->orphaned += count;
    return true;
}

static void note_lost_code(struct delivery *delivery)
{
    uint64_t lost = load_ordered(&delivery->reader.memory.header->code_changes_lost);
    if (lost != delivery->code_changes_lost)
        code_refresh_note_loss(delivery->process, delivery->last_pass_at + delivery->wall_offset);
    delivery->code_changes_lost = lost;
}

static bool take_code_change(struct delivery *delivery, struct record record, const uint8_t *payload)
{
    struct intake_code code = {.time = clock_line_time(&delivery->clock, record.ticks)};
    if (record.size < sizeof code.change)
        return refuse(delivery, "it wrote a code change that is cut short");
    /* Older changes were for another connection, and this one's rundown tells what came of them. */
    if (!delivery->saw_rundown && ticks_after(delivery->hello_ticks, record.ticks))
        return true;
    memcpy(&code.change, payload, sizeof code.change);
    size_t description_bytes = record.size - sizeof code.change;
    if (description_bytes > 0) {
        code.description = memcpy(buffer_reserve(&delivery->description, description_bytes),
                                  payload + sizeof code.change, description_bytes);
        if (!code_description_valid(code.description, description_bytes) ||
            (code.change.operation == CODE_HEAP && code.description->name_length > RINGSIDE_MAX_NAME))
            return refuse(delivery, "it described code in a way that cannot be read");
    }
    code.since = clock_line_time(&delivery->clock, code.change.other);
    if (code.change.operation == CODE_RUNDOWN_BEGIN) {
        delivery->saw_rundown = true;
        delivery->lost_at_rundown = code.change.other;
    } else if (code.change.operation == CODE_RUNDOWN_END) {
        if (!delivery->saw_rundown)
            return true;
        note_lost_code(delivery);
        code.whole = delivery->code_changes_lost == delivery->lost_at_rundown;
    }
    return intake_code(delivery->process, &code, delivery->wall_offset) ||
           refuse(delivery, "it wrote a code change that makes no sense");
}

/* The stamp, and then the rest in one load, so that each is read once. False if the record overruns `end`. */
static inline bool read_record(const uint8_t *at, const uint8_t *end, struct record *record)
{
    if (unlikely((size_t)(end - at) < sizeof *record))
        return false;
    __builtin_prefetch(at + PREFETCH_BYTES);
    uint64_t ticks = load_relaxed((const uint64_t *)(const void *)at);
    uint64_t rest = load_relaxed((const uint64_t *)(const void *)at + 1);
    *record = (struct record){ticks, (uint32_t)rest, (uint16_t)(rest >> 32), (uint16_t)(rest >> 48)};
    return record_bytes(record->size) <= (size_t)(end - at);
}

static inline bool is_orphan(struct delivery *delivery, struct record record)
{
    bool orphan = delivery->sorting_orphans && ticks_after(delivery->hello_ticks, record.ticks);
    if (unlikely(orphan))
        delivery->process->orphaned++;
    return orphan;
}

/* Readers count on this: a span's records begin or end it, and no others do. Readings are never written. */
static inline bool is_possible(const struct batch_type *type, struct record record)
{
    return record.size <= (record.flags & RECORD_END ? 0 : RINGSIDE_MAX_PAYLOAD) &&
           (record.type == TYPE_NO_SCHEMA ||
            type->role == (record.flags & (RECORD_BEGIN | RECORD_END) ? ROLE_SPAN : ROLE_EVENT));
}

/* The clock's line is refitted between passes. That must not make a span seem to begin before its parent. */
static int64_t keep_in_order(struct delivery *delivery, int64_t time)
{
    if ((uint64_t)delivery->last_span_time - (uint64_t)time >= REFIT_JITTER)
        delivery->last_span_time = time;
    return delivery->last_span_time;
}

static inline int64_t time_of_day(const struct delivery *delivery, uint64_t ticks)
{
    return (int64_t)((uint64_t)clock_line_time(&delivery->clock, ticks) + (uint64_t)delivery->wall_offset);
}

/* Takes one event that has flags. */
static bool take_with_context(struct delivery *delivery, struct unread *unread, struct record record)
{
    const uint8_t *at = unread->bytes + unread->read, *after_payload = at + record_bytes(record.size);
    struct byte_reader reader =
        byte_reader_of(after_payload, (size_t)(unread->bytes + unread->published - after_payload));
    struct record_parts parts;
    if (!record_parts_read(&reader, record.flags, &parts))
        return refuse(delivery, IMPOSSIBLE_HEADER);
    unread->read = (uint32_t)(reader.at - unread->bytes);
    if (is_orphan(delivery, record))
        return true;

    struct event_batch *batch = delivery->batch;
    const struct batch_type *type = &batch->types[record.type];
    uint8_t *to = batch->bytes + batch->taken.size;
    int64_t time = keep_in_order(delivery, time_of_day(delivery, record.ticks)), duration = 0;
    time = batch->taken.last_time = event_batch_order(batch, batch->taken.last_time, time);
    uint32_t size = record.size, phase = record.flags & RECORD_BEGIN ? SPAN_BEGIN : SPAN_NONE, stack = 0;
    if (unlikely(record.flags & RECORD_STACK)) {
        stack = event_stack_intern(delivery->process, &parts, time);
        batch->taken.has_stacks = true;
    }
    if (record.flags & RECORD_END) {
        struct span_beginning begin = event_batch_end_span(batch, parts.span, type->type);
        int64_t began = begin.was_seen ? begin.time : time_of_day(delivery, parts.began);
        duration = MAX((int64_t)((uint64_t)time - (uint64_t)began), 0);
        phase = begin.was_seen ? SPAN_END : SPAN_END_UNMATCHED;
        size = begin.size;
    } else {
        event_batch_put_payload(to, at + sizeof record, size);
    }
    if (phase == SPAN_BEGIN)
        event_batch_begin_span(batch, parts.span);
    if (phase != SPAN_END_UNMATCHED)
        event_batch_check(batch, type, to, size);

    *(struct log_record *)(void *)to = (struct log_record){time, type->type, unread->tid, size, true};
    struct record_context *context = (void *)(to + log_record_bytes(size, false));
    /* One load each: a single one of both would have to wait for the two stores that just made them. */
    *context =
        (struct record_context){{0}, load_relaxed(&parts.span), load_relaxed(&parts.parent), duration, stack, phase};
    memcpy(context->activity, parts.activity, sizeof context->activity);
    event_batch_prefetch(batch, to);
    event_batch_prefetch(batch, to + CACHE_LINE);
    batch->taken.size += log_record_bytes(size, true);
    batch->taken.count++;
    return true;
}

/*
 * A pass takes all that was published before it began, so a coarse event that it left is no older than that pass.
 * Saying so keeps one stamp from being converted in two passes, the second time perhaps to an earlier time.
 */
static uint64_t earliest_stamp(const struct delivery *delivery, uint16_t type)
{
    return delivery->process->types.items[type]->schema.clock == RINGSIDE_CLOCK_COARSE ? delivery->last_pass_ticks : 0;
}

/* Whether the loop below may go on to it, with no other check. */
static inline bool is_familiar(const struct event_batch *batch, struct record record)
{
    return record.flags == 0 && event_batch_has_type(batch, record.type) &&
           is_possible(&batch->types[record.type], record);
}

static inline uint64_t header_word(struct record record)
{
    return record.size | (uint64_t)record.type << 32 | (uint64_t)record.flags << 48;
}

/* Takes the event whose header is `record`, and the plain events after it. The inner loop is for those just like it. */
static OUT_OF_LINE void take_events(struct delivery *delivery, struct unread *unread, struct record record,
                                    uint64_t until)
{
    struct event_batch *batch = delivery->batch;
    const uint8_t *at = unread->bytes + unread->read, *end = unread->bytes + unread->published;
    uint8_t *to = batch->bytes + batch->taken.size;
    const struct clock_line clock = {delivery->clock.ticks, time_of_day(delivery, delivery->clock.ticks),
                                     delivery->clock.slope};
    int64_t time = batch->taken.last_time;
    size_t count = 0;
    do {
        const struct batch_type *type = &batch->types[record.type];
        const struct log_record header = {0, type->type, unread->tid, record.size, false};
        const uint64_t word = header_word(record), earliest = type->earliest_stamp;
        const size_t bytes = record_bytes(record.size);
        const bool fits = record.size == type->fixed_size;
        for (uint64_t ticks = record.ticks;;) {
            time = event_batch_order(batch, time, clock_line_time(&clock, MAX(ticks, earliest)));
            *(struct log_record *)(void *)to = header;
            ((struct log_record *)(void *)to)->time = time;
            event_batch_put_payload(to, at + sizeof record, record.size);
            if (!fits)
                event_batch_check(batch, type, to, record.size);
            count++;
            at += bytes;
            to += log_record_bytes(record.size, false);
            __builtin_prefetch(at + PREFETCH_BYTES);
            event_batch_prefetch(batch, to);
            if (to >= batch->bytes + BATCH_BYTES || bytes > (size_t)(end - at) ||
                load_relaxed((const uint64_t *)(const void *)at + 1) != word ||
                ticks_after(ticks = load_relaxed((const uint64_t *)(const void *)at), until))
                break;
        }
    } while (to < batch->bytes + BATCH_BYTES && read_record(at, end, &record) && is_familiar(batch, record) &&
             !ticks_after(record.ticks, until));
    unread->read = (uint32_t)(at - unread->bytes);
    batch->taken.size = (size_t)(to - batch->bytes);
    batch->taken.count += count;
    batch->taken.last_time = time;
}

/* Makes room for it in the batch, and makes its type known there. */
static inline bool admit_event(struct delivery *delivery, struct record record)
{
    struct event_batch *batch = delivery->batch;
    if (batch->taken.size >= BATCH_BYTES || batch->taken.type_count == BATCH_RECORDS)
        event_batch_deliver(batch);
    if (!event_batch_has_type(batch, record.type)) {
        if (!check_type(delivery, record.type))
            return false;
        event_batch_add_type(batch, record.type, earliest_stamp(delivery, record.type));
    }
    return is_possible(&batch->types[record.type], record) || refuse(delivery, IMPOSSIBLE_HEADER);
}

static bool take_records(void *context, struct unread *unread, uint64_t until)
{
    struct delivery *delivery = context;
    bool sound = true;
    for (uint32_t first = unread->read; unread->read < unread->published && sound;) {
        const uint8_t *at = unread->bytes + unread->read;
        struct record record;
        if (!read_record(at, unread->bytes + unread->published, &record))
            return false;
        if (ticks_after(record.ticks, until) && unread->read != first)
            break;
        if (record.type == TYPE_CODE_CHANGE) {
            event_batch_deliver(delivery->batch);
            sound = take_code_change(delivery, record, at + sizeof record);
            unread->read += (uint32_t)record_bytes(record.size);
        } else if (!admit_event(delivery, record)) {
            return false;
        } else if (record.flags) {
            sound = take_with_context(delivery, unread, record);
        } else if (is_orphan(delivery, record)) {
            unread->read += (uint32_t)record_bytes(record.size);
        } else {
            take_events(delivery, unread, record, until);
        }
    }
    return sound;
}

void delivery_read_names(struct delivery *delivery, bool last)
{
    const struct shared_annex *annex = delivery->reader.memory.annex;
    if (annex)
        annex_read_names(&delivery->annex, annex, delivery->process, time_now(CLOCK_MONOTONIC_COARSE), last);
}

static uint64_t agent_ticks(const struct delivery *delivery)
{
    return counter_read_in_order(delivery->counter_kind) + (uint64_t)delivery->clock_offset;
}

void delivery_advance_coarse_clock(struct delivery *delivery)
{
    store_relaxed(&delivery->reader.memory.header->coarse_ticks, agent_ticks(delivery));
}

void delivery_stop_coarse_clock(struct delivery *delivery)
{
    store_ordered(&delivery->reader.memory.header->coarse_ticks, 0);
}

/* The schemas are read after the cell, so that a process which has just come to need that cell is known to. */
static bool check_counters(struct delivery *delivery)
{
    const struct shared_annex *annex = delivery->reader.memory.annex;
    if (!annex || delivery->process->counters.count == 0 || annex_spare_cell_is_blank(annex))
        return true;
    return read_new_schemas(delivery) &&
           (delivery->process->types.count >= CELL_COLUMNS / 2 || refuse(delivery, "its counters are corrupt"));
}

bool delivery_pass(struct delivery *delivery, bool last)
{
    if (delivery->fault || !read_new_schemas(delivery) || !check_counters(delivery))
        return false;
    delivery->clock = clock_line_now(delivery->counter_kind, delivery->clock_offset);
    delivery->wall_offset = clock_wall_offset();
    uint64_t now = agent_ticks(delivery);

    delivery->batch = event_batch_begin(delivery->process, &delivery->begun_spans, delivery->wall_offset);
    struct chunk_visitor visitor = {take_records, count_loss, delivery};
    enum chunk_pass pass = chunk_reader_pass(&delivery->reader, &visitor, now, last);
    event_batch_deliver(delivery->batch);
    if (pass == PASS_CORRUPT && !delivery->fault)
        delivery->fault = "its shared memory is corrupt";
    note_lost_code(delivery);
    delivery->last_pass_ticks = now;
    delivery->last_pass_at = clock_line_time(&delivery->clock, now);
    process_note_buffer_use(delivery->process, delivery->reader.taken_bytes, delivery->last_pass_at);
    delivery_read_names(delivery, last);
    if (delivery->reader.memory.annex && !delivery->fault)
        annex_read_cells(&delivery->annex, delivery->reader.memory.annex, delivery->process, delivery->last_pass_at);
    delivery->losses_are_orphans = false;
    return pass != PASS_EMPTY;
}

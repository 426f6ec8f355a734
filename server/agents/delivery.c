#include "server/agents/delivery.h"

#include "proto/atomics.h"
#include "server/processes/code_refresh.h"
#include "server/sessions/intake.h"

/* The records ahead are in the writer's cache, which is as far away as memory. */
#define PREFETCH_BYTES 1024

/* Events of one type go to the intake together, so that finding their sessions is paid for once. */
#define RUN_LENGTH 128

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
    const char *fault = chunk_reader_open(&delivery->reader, memfd, hello->pools);
    if (!fault)
        delivery->code_changes_lost = load_ordered(&delivery->reader.memory.header->code_changes_lost);
    return fault;
}

void delivery_close(struct delivery *delivery)
{
    chunk_reader_close(&delivery->reader);
    buffer_free(&delivery->description);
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
    AUTO_FREE void *copy = memcpy(allocate(size), header->schemas + delivery->schema_bytes, size);
    for (struct byte_reader reader = byte_reader_of(copy, size); reader.left > 0;) {
        struct schema schema;
        struct ringside_field fields[RINGSIDE_MAX_FIELDS];
        if (!schema_read(&reader, &schema, fields) || delivery->process->types.count >= TYPE_LIMIT)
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

static inline bool is_sound_event(struct record record)
{
    return record.size <= RINGSIDE_MAX_PAYLOAD && record.flags == 0;
}

/* Takes the event whose header is `record`, and those of its type that follow it. */
static bool take_events(struct delivery *delivery, struct unread *unread, struct record record, uint64_t until)
{
    uint16_t type = record.type;
    if (!check_type(delivery, type))
        return false;
    if (!is_sound_event(record))
        return refuse(delivery, "it wrote an event with an impossible header");
    if (delivery->sorting_orphans && ticks_after(delivery->hello_ticks, record.ticks)) {
        delivery->process->orphaned++;
        unread->read += (uint32_t)record_bytes(record.size);
        return true;
    }
    const uint8_t *at = unread->bytes + unread->read, *end = unread->bytes + unread->published;
    const struct clock_line clock = delivery->clock;
    const uint32_t tid = unread->tid;
    struct intake_event events[RUN_LENGTH];
    size_t count = 0;
    do {
        events[count++] =
            (struct intake_event){clock_line_time(&clock, record.ticks), at + sizeof record, record.size, tid};
        at += record_bytes(record.size);
    } while (count < RUN_LENGTH && read_record(at, end, &record) && record.type == type && is_sound_event(record) &&
             !ticks_after(record.ticks, until));
    unread->read = (uint32_t)(at - unread->bytes);
    intake_events(delivery->process, type, events, count, delivery->wall_offset);
    return true;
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
            sound = take_code_change(delivery, record, at + sizeof record);
            unread->read += (uint32_t)record_bytes(record.size);
        } else {
            sound = take_events(delivery, unread, record, until);
        }
    }
    return sound;
}

bool delivery_pass(struct delivery *delivery, bool last)
{
    if (delivery->fault || !read_new_schemas(delivery))
        return false;
    delivery->clock = clock_line_now(delivery->counter_kind, delivery->clock_offset);
    delivery->wall_offset = clock_wall_offset();
    uint64_t now = counter_read_in_order(delivery->counter_kind) + (uint64_t)delivery->clock_offset;

    struct chunk_visitor visitor = {take_records, count_loss, delivery};
    enum chunk_pass pass = chunk_reader_pass(&delivery->reader, &visitor, now, last);
    if (pass == PASS_CORRUPT && !delivery->fault)
        delivery->fault = "its shared memory is corrupt";
    note_lost_code(delivery);
    delivery->last_pass_at = clock_line_time(&delivery->clock, now);
    delivery->losses_are_orphans = false;
    return pass != PASS_EMPTY;
}

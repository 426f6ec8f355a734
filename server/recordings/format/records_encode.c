#include "proto/atomics.h"
#include "proto/payload.h"
#include "server/base/protobuf.h"
#include "server/base/vectors.h"
#include "server/recordings/format/records.h"

/* Well under what the format allows: a block's columns should stay in the cache, and damage should take few. */
#define RECORDS 16384
#define GROUPS 512
#define LOG_BYTES MIB

#define SLOTS (2 * GROUPS)
#define PREFETCH_BYTES (4 * KIB)
#define ENOUGH_ALIKE 8

/* A slice of the records is gone through several times, so it should stay in the nearest cache. */
#define SLICE_BYTES (4 * KIB)
#define SLICE_RECORDS (SLICE_BYTES / sizeof(struct log_record) + 1)

_Static_assert(LOG_BYTES + RINGSIDE_MAX_FIELDS + CONTEXT_COLUMNS <= BLOCK_MAX_CELLS, "a cell is a byte at least");
_Static_assert(sizeof(struct log_record) == 24, "headers are compared as bytes, so they may have no padding");
_Static_assert(sizeof(struct record_context) == 48, "every member of a context needs a column");

struct group {
    struct event_type *type;
    bool raw;
    bool has_context;
    struct group_layout layout;
    /* One column after another, each with room for `row_room` cells: those of the fields, and then the context's. */
    uint64_t *cells;
    size_t column_count;
    size_t row_count;
    size_t row_room;
    struct buffer *strings; /* by field */
};

struct records_encoder {
    size_t max_log_bytes;
    size_t log_bytes;
    size_t count;
    uint64_t omitted;
    ARRAY_OF(struct omission {
        uint64_t records_before;
        uint64_t count;
    })
    omissions;

    size_t group_count;
    struct group groups[GROUPS];
    uint16_t slots[SLOTS]; /* a hash table of groups, counted from 1 */
    uint16_t group_of[RECORDS + ENOUGH_ALIKE];
    uint32_t tids[RECORDS + ENOUGH_ALIKE];
    uint64_t expanded[RECORDS + 1];
    uint64_t times[RECORDS];
    uint64_t scratch[RECORDS + 1];
};

static void empty(struct records_encoder *encoder)
{
    for (struct group *group = encoder->groups; group < encoder->groups + encoder->group_count; group++) {
        event_type_release(group->type);
        free(group->cells);
        for (size_t i = 0; i < group->layout.count; i++)
            buffer_free(&group->strings[i]);
        free(group->strings);
    }
    memset(encoder->slots, 0, sizeof encoder->slots);
    encoder->log_bytes = encoder->count = encoder->omitted = encoder->omissions.count = encoder->group_count = 0;
}

struct records_encoder *records_encoder_create(size_t block_bytes)
{
    struct records_encoder *encoder = allocate_zeroed(sizeof *encoder);
    encoder->max_log_bytes = MIN(block_bytes, LOG_BYTES);
    empty(encoder);
    return encoder;
}

void records_encoder_destroy(struct records_encoder *encoder)
{
    empty(encoder);
    free(encoder->omissions.items);
    free(encoder);
}

bool records_encoder_is_full(const struct records_encoder *encoder)
{
    return encoder->count == RECORDS || encoder->group_count == GROUPS || encoder->log_bytes >= encoder->max_log_bytes;
}

uint64_t records_encoder_span(const struct records_encoder *encoder)
{
    return encoder->count + encoder->omitted;
}

void records_encoder_omit(struct records_encoder *encoder, uint64_t count)
{
    size_t known = encoder->omissions.count;
    if (known > 0 && encoder->omissions.items[known - 1].records_before == encoder->count)
        encoder->omissions.items[known - 1].count += count;
    else
        ARRAY_APPEND(&encoder->omissions, ((struct omission){encoder->count, count}));
    encoder->omitted += count;
}

static inline bool is_raw(const struct log_record *record)
{
    return !event_type_fits_payload(record->type, record + 1, record->size) && !log_record_is_loss(record);
}

static inline bool belongs_to(const struct group *group, const struct log_record *record, bool raw)
{
    return group->type == record->type && group->raw == raw && group->has_context == record->has_context;
}

static OUT_OF_LINE struct group *add_group(struct records_encoder *encoder, size_t slot,
                                           const struct log_record *record, bool raw)
{
    struct group *group = &encoder->groups[encoder->group_count++];
    encoder->slots[slot] = (uint16_t)encoder->group_count;
    *group = (struct group){record->type, raw, record->has_context, .layout = group_layout_of(record->type, raw)};
    group->column_count = group->layout.count + (group->has_context ? CONTEXT_COLUMNS : 0);
    group->strings = allocate_zeroed(group->layout.count * sizeof(struct buffer));
    event_type_hold(group->type);
    return group;
}

static inline struct group *find_group(struct records_encoder *encoder, const struct log_record *record, bool raw)
{
    size_t slot = ((uintptr_t)record->type * UINT64_C(0x9e3779b97f4a7c15) >> 40) % SLOTS;
    for (; encoder->slots[slot]; slot = (slot + 1) % SLOTS)
        if (belongs_to(&encoder->groups[encoder->slots[slot] - 1], record, raw))
            return &encoder->groups[encoder->slots[slot] - 1];
    return add_group(encoder, slot, record, raw);
}

/* The cell is one more than the length, so that a null is 0. */
static uint64_t keep_string(struct buffer *strings, const uint8_t **from, uint32_t length)
{
    if (length == NULL_LENGTH)
        return 0;
    buffer_append(strings, *from, length);
    *from += length;
    return (uint64_t)length + 1;
}

/* The cells of a row are `step` apart. */
static inline void put_context(uint64_t *cells, size_t step, const struct record_context *context)
{
    memcpy(&cells[CONTEXT_ACTIVITY_FIRST * step], context->activity, sizeof *cells);
    memcpy(&cells[CONTEXT_ACTIVITY_LAST * step], context->activity + sizeof *cells, sizeof *cells);
    cells[CONTEXT_SPAN * step] = context->span;
    cells[CONTEXT_PARENT * step] = context->parent;
    cells[CONTEXT_DURATION * step] = (uint64_t)context->duration;
    cells[CONTEXT_PHASE * step] = context->span_phase;
    cells[CONTEXT_STACK * step] = context->stack;
}

static inline uint64_t take_fixed(unsigned size, const uint8_t **from)
{
    if (size == 8)
        return PAYLOAD_TAKE(uint64_t, *from);
    return size == 4   ? PAYLOAD_TAKE(uint32_t, *from)
           : size == 2 ? PAYLOAD_TAKE(uint16_t, *from)
                       : PAYLOAD_TAKE(uint8_t, *from);
}

static uint64_t *column_of(const struct group *group, size_t index)
{
    return group->cells + index * group->row_room;
}

/* The room is an odd number of cache lines, so that the cells of one row do not all compete for one place there. */
static OUT_OF_LINE void grow_columns(struct group *group, size_t least_rows)
{
    const size_t line = CACHE_LINE / sizeof(uint64_t);
    size_t most_rows = MIN(LOG_BYTES / log_record_bytes(group->layout.count, group->has_context), RECORDS);
    size_t room = (MAX(MIN(16 * group->row_room, most_rows), least_rows) / line | 1) * line + 2 * line;
    uint64_t *cells = allocate(MAX(group->column_count, 1) * room * sizeof *cells);
    for (size_t i = 0; i < group->column_count && group->row_count > 0; i++)
        memcpy(cells + i * room, column_of(group, i), group->row_count * sizeof *cells);
    free(group->cells);
    group->cells = cells;
    group->row_room = room;
}

/* Returns the first new cell of the first column. */
static inline uint64_t *add_rows(struct group *group, size_t count)
{
    if (unlikely(group->row_count + count > group->row_room))
        grow_columns(group, group->row_count + count);
    group->row_count += count;
    return group->cells + group->row_count - count;
}

static inline void add_row(struct group *group, const struct log_record *record)
{
    uint64_t *cell = add_rows(group, 1);
    const uint8_t *from = log_record_payload(record);
    const size_t step = group->row_room;
    for (size_t i = 0, fields = group->layout.count; i < fields; i++, cell += step) {
        if (group->layout.sizes[i])
            *cell = take_fixed(group->layout.sizes[i], &from);
        else
            *cell = keep_string(&group->strings[i], &from, group->raw ? record->size : PAYLOAD_TAKE(uint32_t, from));
    }
    const struct record_context *context = log_record_context(record);
    if (context)
        put_context(cell, step, context);
}

static ALWAYS_INLINE void gather(uint64_t *restrict cells, const uint8_t *field, unsigned size, size_t stride,
                                 size_t count)
{
#pragma GCC unroll 4
    for (size_t row = 0; row < count; row++)
        cells[row] = take_fixed(size, &(const uint8_t *){field + row * stride});
}

/* The records are all of one size, so each field is a loop of its own that waits for nothing. */
static void add_fixed_rows(struct group *group, const uint8_t *records, size_t stride, size_t count)
{
    uint64_t *cells = add_rows(group, count);
    const size_t step = group->row_room;
    const uint8_t *field = records + sizeof(struct log_record);
    for (size_t i = 0; i < group->layout.count; field += group->layout.sizes[i++], cells += step) {
        if (group->layout.sizes[i] == 8)
            gather(cells, field, 8, stride, count);
        else
            gather(cells, field, group->layout.sizes[i], stride, count);
    }
    for (size_t row = 0; group->has_context && row < count; row++)
        put_context(cells + row, step, (const void *)(records + (row + 1) * stride - sizeof(struct record_context)));
}

/* Whole records from `bytes` on: up to `most` of them, which begin within `size` bytes. */
struct log_slice {
    const uint8_t *bytes;
    size_t size;
    size_t most;
};

/* How many records at its start have the header of the first, but for their times, which it takes. */
static size_t count_alike(struct records_encoder *encoder, struct log_slice slice, size_t stride)
{
    const struct log_record first = *(const struct log_record *)(const void *)slice.bytes;
    const size_t most = MIN(slice.most, (slice.size - 1) / stride + 1);
    uint64_t *restrict times = encoder->times + encoder->count;
    size_t count = 0;
    for (const uint8_t *at = slice.bytes; count < most; count++, at += stride) {
        const struct log_record *record = (const void *)at;
        __builtin_prefetch(at + PREFETCH_BYTES);
        if (memcmp(&record->type, &first.type, sizeof first - offsetof(struct log_record, type)) != 0)
            break;
        times[count] = (uint64_t)record->time;
    }
    return count;
}

/* Takes the records at its start if enough are alike and of a fixed size. Returns their bytes. */
static size_t add_alike(struct records_encoder *encoder, struct log_slice slice)
{
    const struct log_record *first = (const void *)slice.bytes;
    size_t stride = log_record_length(first);
    size_t count = first->size == first->type->fixed_size ? count_alike(encoder, slice, stride) : 0;
    if (count < ENOUGH_ALIKE || log_record_is_loss(first))
        return 0;
    struct group *group = find_group(encoder, first, false);
    add_fixed_rows(group, slice.bytes, stride, count);
    /* Whole steps, for which the arrays have room to spare, so that this becomes vector code. */
    const uint16_t index = (uint16_t)(group - encoder->groups);
    const uint32_t tid = first->tid;
    for (size_t step = encoder->count, end = step + count; step < end; step += ENOUGH_ALIKE) {
        for (size_t i = 0; i < ENOUGH_ALIKE; i++) {
            encoder->group_of[step + i] = index;
            encoder->tids[step + i] = tid;
        }
    }
    encoder->count += count;
    return count * stride;
}

/* Returns the bytes that it took. Finding groups is a loop of its own, so that it never waits for the store of a cell.
 */
static size_t add_mixed(struct records_encoder *encoder, struct log_slice slice)
{
    const struct log_record *records[SLICE_RECORDS];
    const size_t first = encoder->count;
    size_t count = 0, done = 0;
    for (; count < slice.most && done < slice.size && encoder->group_count < GROUPS; count++) {
        const struct log_record *record = records[count] = (const void *)(slice.bytes + done);
        __builtin_prefetch(slice.bytes + done + PREFETCH_BYTES);
        done += log_record_length(record);
        encoder->group_of[first + count] = (uint16_t)(find_group(encoder, record, is_raw(record)) - encoder->groups);
        encoder->tids[first + count] = record->tid;
        encoder->times[first + count] = (uint64_t)record->time;
    }
    for (size_t i = 0; i < count; i++)
        add_row(&encoder->groups[encoder->group_of[first + i]], records[i]);
    encoder->count += count;
    return done;
}

size_t records_encoder_add(struct records_encoder *encoder, const struct log_stretch *stretch, uint64_t *records)
{
    size_t done = 0, count_before = encoder->count,
           end_count = encoder->count + MIN(*records, RECORDS - encoder->count);
    while (done < stretch->size && encoder->count < end_count && !records_encoder_is_full(encoder)) {
        size_t room = MIN(MIN(stretch->size - done, encoder->max_log_bytes - encoder->log_bytes), SLICE_BYTES);
        struct log_slice slice = {stretch->bytes + done, room, end_count - encoder->count};
        size_t bytes = add_alike(encoder, slice);
        bytes = bytes ? bytes : add_mixed(encoder, slice);
        encoder->log_bytes += bytes;
        done += bytes;
    }
    *records = encoder->count - count_before;
    return done;
}

/* The column of the records' groups, or of their threads. Often all are the same. */
static ALWAYS_INLINE void write_small_numbers(struct records_encoder *encoder, const void *numbers, unsigned size,
                                              struct block_body *body)
{
    size_t count = encoder->count;
    bool is_constant = count > 0 && memcmp(numbers, (const uint8_t *)numbers + size, (count - 1) * size) == 0;
    gather(encoder->expanded, numbers, size, size, is_constant ? 1 : count);
    if (is_constant)
        column_write_constant(body, encoder->expanded[0]);
    else
        column_write(body, encoder->expanded, count, encoder->scratch);
}

static void write_group(struct records_encoder *encoder, const struct group *group, struct block_body *body)
{
    for (size_t i = 0; i < group->column_count; i++) {
        bool of_context = i >= group->layout.count;
        /* The phase is always written, so that a record reads back with a context if it had one. */
        if (of_context && i != group->layout.count + CONTEXT_PHASE &&
            !vectors->combine_bits(column_of(group, i), group->row_count))
            continue;
        if (of_context)
            protobuf_packed(&body->bytes, i - group->layout.count + 1);
        column_write(body, column_of(group, i), group->row_count, encoder->scratch);
        if (!of_context && group->strings[i].length > 0) {
            buffer_append(&body->bytes, group->strings[i].bytes, group->strings[i].length);
            column_mark_seam(body);
        }
    }
    protobuf_packed(&body->bytes, 0);
}

static void account_for(struct records_label *label, const struct group *group,
                        const struct records_numbering *numbering)
{
    for (size_t row = 0; group->type->number == BUILTIN_LOST && row < group->row_count; row++) {
        label->events--;
        label->lost += column_of(group, 0)[row];
    }
    for (size_t row = 0; group->has_context && row < group->row_count; row++) {
        uint64_t stack = column_of(group, group->layout.count + CONTEXT_STACK)[row];
        if (stack)
            numbering->note_stack(numbering->context, group->type->origin, (uint32_t)stack);
    }
}

static void write_omissions(struct records_encoder *encoder, struct block_body *body)
{
    size_t count = encoder->omissions.count;
    protobuf_packed(&body->bytes, count);
    for (int of_counts = 0; of_counts < 2 && count > 0; of_counts++) {
        for (size_t i = 0; i < count; i++)
            encoder->expanded[i] =
                of_counts ? encoder->omissions.items[i].count : encoder->omissions.items[i].records_before;
        column_write(body, encoder->expanded, count, encoder->scratch);
    }
}

struct records_label records_encoder_take(struct records_encoder *encoder, uint64_t first_seq,
                                          const struct records_numbering *numbering, struct block_body *body)
{
    struct records_label label = {0};
    vectors->find_bounds((const int64_t *)encoder->times, encoder->count, &label.earliest, &label.latest);
    label.first_seq = first_seq;
    label.end_seq = first_seq + records_encoder_span(encoder);
    label.events = encoder->count;

    protobuf_packed(&body->bytes, encoder->count);
    write_omissions(encoder, body);
    protobuf_packed(&body->bytes, encoder->group_count);
    for (size_t i = 0; i < encoder->group_count; i++) {
        const struct group *group = &encoder->groups[i];
        protobuf_packed(&body->bytes, numbering->number_type(numbering->context, group->type));
        protobuf_packed(&body->bytes, group->raw ? GROUP_RAW : 0);
        account_for(&label, group, numbering);
    }
    write_small_numbers(encoder, encoder->group_of, sizeof encoder->group_of[0], body);
    write_small_numbers(encoder, encoder->tids, sizeof encoder->tids[0], body);
    column_write(body, encoder->times, encoder->count, encoder->scratch);
    for (size_t i = 0; i < encoder->group_count; i++)
        write_group(encoder, &encoder->groups[i], body);
    empty(encoder);
    return label;
}

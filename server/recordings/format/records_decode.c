/* The block's checksum says only that it is as it was written, so nothing in it is trusted. */
#include "proto/atomics.h"
#include "server/recordings/format/records.h"

#define MALFORMED "its records cannot be decoded"

struct group {
    struct event_type *type;
    bool raw;
    bool has_context;
    struct group_layout layout;
    size_t rows;
    size_t next_row;
    size_t payload_bytes; /* of each payload, but for the bytes of its strings */
    uint64_t *cells;      /* a column for each field */
    const uint64_t *context[CONTEXT_COLUMNS];
    const uint8_t *strings[RINGSIDE_MAX_FIELDS];
};

struct decoding {
    struct byte_reader reader;
    const struct records_meaning *meaning;
    size_t count;
    size_t omissions;
    uint64_t *records_before, *omitted, *group_column, *tids, *times;
    struct group *groups;
    size_t group_count;
    uint64_t *next_cell;
    size_t cells_left;
    size_t room; /* that the records need, at most */
};

static size_t read_count(struct byte_reader *reader, size_t most)
{
    uint64_t count = read_varint(reader);
    reader->failed |= count > most;
    return reader->failed ? 0 : count;
}

static uint64_t *take_column(struct decoding *decoding, size_t count)
{
    uint64_t *cells = decoding->next_cell;
    decoding->reader.failed |= count > decoding->cells_left;
    if (decoding->reader.failed)
        return cells;
    decoding->next_cell += count;
    decoding->cells_left -= count;
    column_read(&decoding->reader, cells, count);
    return cells;
}

static const char *read_groups(struct decoding *decoding, struct buffer *memory)
{
    struct byte_reader *reader = &decoding->reader;
    decoding->group_count = read_count(reader, MIN(BLOCK_MAX_GROUPS, decoding->count));
    decoding->groups = (void *)buffer_reserve(memory, decoding->group_count * sizeof(struct group));
    for (size_t i = 0; i < decoding->group_count; i++) {
        struct event_type *type = decoding->meaning->type_of(decoding->meaning->context, read_varint(reader));
        bool raw = read_count(reader, GROUP_RAW) == GROUP_RAW;
        if (reader->failed || (type && raw && type->number == BUILTIN_LOST))
            return MALFORMED;
        if (!type)
            return "the schema of some of its events is missing";
        decoding->groups[i] = (struct group){type, raw, .layout = group_layout_of(type, raw)};
    }
    return NULL;
}

static const uint8_t *take_strings(struct decoding *decoding, const struct group *group, const uint64_t *lengths)
{
    size_t bytes = 0;
    for (size_t row = 0; row < group->rows && !decoding->reader.failed; row++) {
        decoding->reader.failed = lengths[row] > RINGSIDE_MAX_PAYLOAD + 1 || (group->raw && lengths[row] == 0);
        bytes += lengths[row] ? lengths[row] - 1 : 0;
    }
    decoding->room += bytes;
    return read_bytes(&decoding->reader, bytes);
}

static void read_columns(struct decoding *decoding, struct group *group)
{
    struct byte_reader *reader = &decoding->reader;
    group->cells = decoding->next_cell;
    for (size_t i = 0; i < group->layout.count; i++) {
        const uint64_t *column = take_column(decoding, group->rows);
        if (group->layout.sizes[i] == 0)
            group->strings[i] = take_strings(decoding, group, column);
        group->payload_bytes += group->layout.sizes[i] || group->raw ? group->layout.sizes[i] : sizeof(uint32_t);
    }
    for (uint64_t tag, previous = 0; (tag = read_varint(reader)) != 0 && !reader->failed; previous = tag) {
        reader->failed = tag <= previous;
        const uint64_t *column = take_column(decoding, group->rows);
        if (tag <= CONTEXT_COLUMNS) {
            group->context[tag - 1] = column;
            group->has_context = true;
        }
    }
    decoding->room += group->rows * (log_record_bytes(group->payload_bytes, group->has_context) + sizeof(uint64_t));
}

static const char *read_body(struct decoding *decoding, struct records_decoder *decoder)
{
    struct byte_reader *reader = &decoding->reader;
    size_t count = decoding->count = read_count(reader, BLOCK_MAX_RECORDS);
    decoding->omissions = read_count(reader, count + 1);

    /* Only the pages that are used are ever touched. */
    decoding->cells_left = BLOCK_MAX_CELLS + 3 * count + 2 * decoding->omissions;
    size_t most_cells = BLOCK_MAX_CELLS + 5 * (BLOCK_MAX_RECORDS + 1);
    decoding->next_cell = (void *)buffer_reserve(&decoder->cells, most_cells * sizeof(uint64_t));
    if (decoding->omissions > 0) {
        decoding->records_before = take_column(decoding, decoding->omissions);
        decoding->omitted = take_column(decoding, decoding->omissions);
    }
    const char *fault = read_groups(decoding, &decoder->groups);
    if (fault)
        return fault;
    decoding->group_column = take_column(decoding, count);
    decoding->tids = take_column(decoding, count);
    decoding->times = take_column(decoding, count);
    if (reader->failed)
        return MALFORMED;
    for (size_t i = 0; i < count; i++) {
        if (decoding->group_column[i] >= decoding->group_count)
            return MALFORMED;
        decoding->groups[decoding->group_column[i]].rows++;
    }
    for (size_t i = 0; i < decoding->group_count && !reader->failed; i++)
        read_columns(decoding, &decoding->groups[i]);
    return reader->failed ? MALFORMED : NULL;
}

static uint8_t *put_string_field(uint8_t *at, const struct group *group, const uint8_t **from, uint64_t cell)
{
    size_t length = cell ? cell - 1 : 0;
    if (!group->raw)
        at = put_number(at, cell ? length : NULL_LENGTH, sizeof(uint32_t));
    *from += length;
    return put_bytes(at, *from - length, length);
}

static uint8_t *put_context(uint8_t *at, struct decoding *decoding, const struct group *group, size_t row)
{
    uint64_t cells[CONTEXT_COLUMNS];
    for (size_t i = 0; i < CONTEXT_COLUMNS; i++)
        cells[i] = group->context[i] ? group->context[i][row] : 0;
    struct record_context context = {
        .span = cells[CONTEXT_SPAN],
        .parent = cells[CONTEXT_PARENT],
        .duration = (int64_t)cells[CONTEXT_DURATION],
        .stack = (uint32_t)cells[CONTEXT_STACK],
        .span_phase = (uint32_t)cells[CONTEXT_PHASE],
    };
    memcpy(context.activity, &cells[CONTEXT_ACTIVITY_FIRST], ACTIVITY_BYTES);
    decoding->reader.failed |= cells[CONTEXT_PHASE] > SPAN_END_UNMATCHED;
    return put_bytes(at, &context, sizeof context);
}

static inline uint8_t *put_record(uint8_t *start, struct decoding *decoding, size_t index)
{
    struct group *group = &decoding->groups[decoding->group_column[index]];
    size_t row = group->next_row++, rows = group->rows, fields = group->layout.count;
    const uint64_t *cell = group->cells + row;
    uint8_t *payload = start + sizeof(struct log_record), *at = payload;
    for (size_t i = 0; i < fields; i++, cell += rows) {
        size_t size = group->layout.sizes[i];
        /* All eight bytes are stored, and what follows overwrites the excess. */
        at = likely(size) ? put_number(at, *cell, sizeof *cell) - sizeof *cell + size
                          : put_string_field(at, group, &group->strings[i], *cell);
    }
    uint32_t size = (uint32_t)(at - payload);
    decoding->reader.failed |= size > RINGSIDE_MAX_PAYLOAD;
    *(struct log_record *)(void *)start = (struct log_record){
        (int64_t)decoding->times[index], group->type, (uint32_t)decoding->tids[index], size, group->has_context};
    at = start + log_record_bytes(size, false);
    return unlikely(group->has_context) ? put_context(at, decoding, group, row) : at;
}

/* False if the omissions are out of order, or do not add up to the label's range. */
static bool put_runs(struct decoding *decoding, struct records_decoder *decoder, const struct records_label *label)
{
    uint8_t *bytes = (uint8_t *)buffer_reserve(&decoder->records, decoding->room + sizeof(uint64_t)), *at = bytes;
    uint64_t seq = label->first_seq;
    size_t index = 0;
    for (size_t i = 0; i <= decoding->omissions; i++) {
        uint64_t end = i < decoding->omissions ? decoding->records_before[i] : decoding->count;
        uint64_t omitted = i < decoding->omissions ? decoding->omitted[i] : 0;
        if (end < index || end > decoding->count || omitted > RECORDING_MAX_SEQ || seq > label->end_seq)
            return false;
        struct record_run run = {seq, seq + end - index, (size_t)(at - bytes), 0};
        for (; index < end; index++)
            at = put_record(at, decoding, index);
        run.end = (size_t)(at - bytes);
        if (run.end > run.start)
            ARRAY_APPEND(&decoder->runs, run);
        seq = run.end_seq + omitted;
    }
    return seq == label->end_seq && !decoding->reader.failed;
}

/* Readers skip blocks, and count events, by their labels. */
static bool agrees_with(const struct decoding *decoding, const struct records_label *label)
{
    uint64_t events = decoding->count, lost = 0;
    for (const struct group *group = decoding->groups; group < decoding->groups + decoding->group_count; group++) {
        for (size_t row = 0; group->type->number == BUILTIN_LOST && row < group->rows; row++, events--)
            lost += group->cells[row];
    }
    bool outside = false;
    for (size_t i = 0; i < decoding->count; i++)
        outside |= (int64_t)decoding->times[i] < label->earliest || (int64_t)decoding->times[i] > label->latest;
    return !outside && events == label->events && lost == label->lost;
}

const char *records_decode(struct records_decoder *decoder, const struct buffer *body,
                           const struct records_label *label, const struct records_meaning *meaning)
{
    struct decoding decoding = {.reader = byte_reader_of(body->bytes, body->length), .meaning = meaning};
    decoder->runs.count = 0;
    const char *fault = read_body(&decoding, decoder);
    if (fault || (agrees_with(&decoding, label) && put_runs(&decoding, decoder, label)))
        return fault;
    decoder->runs.count = 0;
    return MALFORMED;
}

void records_decoder_free(struct records_decoder *decoder)
{
    buffer_free(&decoder->records);
    buffer_free(&decoder->cells);
    buffer_free(&decoder->groups);
    free(decoder->runs.items);
}

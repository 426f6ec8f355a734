#include "server/recordings/format/code.h"
#include "server/recordings/format/code_fields.h"
#include "server/recordings/format/message.h"

static void put_end_time(struct buffer *journal, unsigned field, int64_t time)
{
    if (time != STILL_LOADED)
        protobuf_varint(journal, field, (uint64_t)time);
}

static void put_lifetime(struct buffer *journal, const struct code_range *range, int64_t unloaded)
{
    message_put_number(journal, RANGE_START, range->span.start);
    message_put_number(journal, RANGE_SIZE, range->span.size);
    message_put_number(journal, RANGE_KIND, range->kind);
    message_put_number(journal, RANGE_LOADED, (uint64_t)range->loaded);
    put_end_time(journal, RANGE_UNLOADED, unloaded);
}

/* A description holds each string once, at a multiple of four bytes, so its place stands for it. */
struct string_numbers {
    const char *base;
    uint16_t *by_place;
    uint16_t count;
};

static unsigned number_string(struct buffer *journal, struct string_numbers *numbers, const char *text)
{
    if (!text)
        return 0;
    uint16_t *number = &numbers->by_place[(text - numbers->base) / 4];
    if (*number == 0) {
        *number = ++numbers->count;
        protobuf_bytes(journal, RANGE_STRING, text, strnlen(text, RINGSIDE_MAX_CODE_NAME));
    }
    return *number;
}

static void put_lines(struct buffer *journal, const struct code_description *description)
{
    AUTO_FREE uint16_t *by_place = allocate_zeroed((description->bytes / 4 + 1) * sizeof *by_place);
    struct string_numbers numbers = {(const char *)description, by_place, 0};
    /* Only a broken agent's table, whose strings overlap, comes near this. */
    size_t limit = journal->length + 4 * CODE_MAX_LINE_BYTES;
    for (size_t i = 0; i < description->line_count && journal->length < limit; i++) {
        struct ringside_code_line line = code_line(description, i);
        unsigned file = number_string(journal, &numbers, line.file);
        unsigned function = number_string(journal, &numbers, line.function);
        size_t start = protobuf_begin(journal, RANGE_LINE);
        message_put_number(journal, LINE_OFFSET, line.offset);
        message_put_number(journal, LINE_LINE, line.line);
        message_put_number(journal, LINE_FILE, file);
        message_put_number(journal, LINE_FUNCTION, function);
        protobuf_end(journal, start);
    }
}

void code_journal_write_range(struct buffer *journal, const struct code_range *range, int64_t unloaded)
{
    const struct code_description *description = code_range_description(range);
    size_t start = protobuf_begin(journal, ENTRY_RANGE);
    put_lifetime(journal, range, unloaded);
    message_put_text(journal, RANGE_NAME, code_name(description));
    message_put_text(journal, RANGE_HEAP, range->heap->name);
    message_put_number(journal, RANGE_PRECOMPILED, (range->flags & CODE_PRECOMPILED) != 0);
    message_put_text(journal, RANGE_TIER, code_tier(description));
    message_put_text(journal, RANGE_MODULE, code_module(description));
    message_put_number(journal, RANGE_METHOD_ID, code_method_id(description));
    if (description->line_count > 0)
        put_lines(journal, description);
    protobuf_end(journal, start);
}

void code_journal_write_unload(struct buffer *journal, const struct code_range *range)
{
    size_t start = protobuf_begin(journal, ENTRY_UNLOAD);
    put_lifetime(journal, range, range->unloaded);
    protobuf_end(journal, start);
}

void code_journal_write_state(struct buffer *journal, const struct code_map *map, int64_t horizon)
{
    size_t start = protobuf_begin(journal, ENTRY_STATE);
    message_put_number(journal, STATE_HORIZON, (uint64_t)horizon);
    message_put_number(journal, STATE_INCOMPLETE, map->overflowed);
    for (size_t i = 0; i < map->doubt_count; i++) {
        size_t doubt = protobuf_begin(journal, STATE_DOUBT);
        message_put_number(journal, DOUBT_FROM, (uint64_t)map->doubts[i].from);
        put_end_time(journal, DOUBT_TO, map->doubts[i].to);
        protobuf_end(journal, doubt);
    }
    protobuf_end(journal, start);
}

#include "server/stacks/piece.h"

#include "proto/bytes.h"
#include "server/base/limits.h"

#define VERSION 1
#define PIECE_TABLE_BYTES (2 * MIB)
#define PIECE_STACKS 65536

_Static_assert(sizeof(struct stack_mapping) == 32 && offsetof(struct stack_location, lines) == 24 &&
                   sizeof(struct stack_line) == 12,
               "recordings hold these as they are");

typedef ARRAY_OF(uint32_t) number_list;

/* ---- Writing ---- */

struct draft {
    struct stack_copier copier;
    number_list stacks; /* these two hold pairs */
    number_list repeats;
};

void stack_writer_note(struct stack_writer *writer, uint32_t number)
{
    uint32_t *recent = &writer->recent[number % COUNT_OF(writer->recent)];
    if (number != 0 && *recent != number)
        ARRAY_APPEND(&writer->wanted, number);
    *recent = number;
}

static void draft_stack(struct stack_writer *writer, struct draft *draft, uint32_t number)
{
    uint32_t node;
    struct stack_table *table = stack_store_find(writer->store, number, &node);
    if (!table)
        return;
    if (table != writer->table)
        intern_set_clear(&writer->written);
    stack_table_release(writer->table);
    writer->table = table;
    writer->written.value_bytes = sizeof(uint32_t);
    uint32_t *earlier = intern_set_value_of(&writer->written, &node, sizeof node);
    if (*earlier == number)
        return;
    number_list *list = *earlier ? &draft->repeats : &draft->stacks;
    ARRAY_APPEND(list, number);
    ARRAY_APPEND(list, *earlier ? *earlier : stack_copier_copy(&draft->copier, table, node));
    if (!*earlier)
        *earlier = number;
}

static void put_count(struct buffer *piece, size_t count)
{
    buffer_append(piece, &(uint32_t){(uint32_t)count}, sizeof(uint32_t));
}

static void put_set(struct buffer *piece, const struct intern_set *set, uint32_t skipped)
{
    put_count(piece, intern_set_count(set) - skipped);
    for (uint32_t number = skipped + 1; number <= intern_set_count(set); number++)
        buffer_append(piece, intern_set_key(set, number), intern_set_key_size(set, number));
}

static void put_pairs(struct buffer *piece, const number_list *pairs)
{
    put_count(piece, pairs->count / 2);
    if (pairs->count > 0)
        buffer_append(piece, pairs->items, pairs->count * sizeof *pairs->items);
    free(pairs->items);
}

bool stack_writer_flush(struct stack_writer *writer, bool wait, struct buffer *piece)
{
    if (!stack_writer_has_work(writer))
        return false;
    struct stack_table *table = stack_table_create();
    struct draft draft = {.copier.to = table};
    size_t kept = 0, taken = 0;
    for (size_t i = 0; i < writer->wanted.count; i++) {
        uint32_t number = writer->wanted.items[i];
        bool has_room = taken < PIECE_STACKS && stack_table_bytes(table) < PIECE_TABLE_BYTES;
        if (has_room &&
            (wait ? stack_store_await(writer->store, number) : stack_store_is_settled(writer->store, number))) {
            draft_stack(writer, &draft, number);
            taken++;
        } else {
            writer->wanted.items[kept++] = number;
        }
    }
    writer->wanted.count = kept;
    if (taken > 0) {
        put_count(piece, VERSION);
        put_set(piece, &table->strings, 0);
        put_set(piece, &table->mappings, 0);
        put_set(piece, &table->locations, 0);
        put_set(piece, &table->nodes, STACK_CUT);
        put_pairs(piece, &draft.stacks);
        put_pairs(piece, &draft.repeats);
    }
    stack_copier_close(&draft.copier);
    stack_table_release(table);
    return taken > 0;
}

void stack_writer_close(struct stack_writer *writer)
{
    free(writer->wanted.items);
    stack_table_release(writer->table);
    intern_set_clear(&writer->written);
    *writer = (struct stack_writer){0};
}

/* ---- Reading ---- */

/* The lists take the piece's numbers to those of the table. */
struct piece_reader {
    struct byte_reader bytes;
    struct stack_table *table;
    number_list strings, mappings, locations, nodes;
};

static uint32_t take_u32(struct piece_reader *reader)
{
    return (uint32_t)read_number(&reader->bytes, sizeof(uint32_t));
}

static bool take(struct piece_reader *reader, void *to, size_t size)
{
    const void *from = read_bytes(&reader->bytes, size);
    return from && memcpy(to, from, size);
}

static uint32_t translate(struct piece_reader *reader, const number_list *list, uint32_t number)
{
    reader->bytes.failed |= number > list->count;
    return number == 0 || number > list->count ? 0 : list->items[number - 1];
}

static uint32_t read_text(struct piece_reader *reader)
{
    return stack_table_add_string(reader->table, read_string(&reader->bytes, UINT16_MAX));
}

static uint32_t read_mapping(struct piece_reader *reader)
{
    struct stack_mapping mapping;
    if (!take(reader, &mapping, sizeof mapping))
        return 0;
    mapping.path = translate(reader, &reader->strings, mapping.path);
    mapping.build_id = translate(reader, &reader->strings, mapping.build_id);
    return stack_table_add_mapping(reader->table, &mapping);
}

static uint32_t read_location(struct piece_reader *reader)
{
    struct stack_location location;
    if (!take(reader, &location, stack_location_bytes(0)) || location.kind > LOCATION_NATIVE ||
        location.line_count == 0 || location.line_count > LOCATION_MAX_LINES ||
        !take(reader, location.lines, location.line_count * sizeof location.lines[0]))
        return 0;
    location.mapping = translate(reader, &reader->mappings, location.mapping);
    location.module = translate(reader, &reader->strings, location.module);
    location.tier = translate(reader, &reader->strings, location.tier);
    for (struct stack_line *line = location.lines; line < location.lines + location.line_count; line++) {
        line->function = translate(reader, &reader->strings, line->function);
        line->file = translate(reader, &reader->strings, line->file);
    }
    return stack_table_add_location(reader->table, &location);
}

static uint32_t read_node(struct piece_reader *reader)
{
    uint32_t caller = translate(reader, &reader->nodes, take_u32(reader));
    uint32_t location = translate(reader, &reader->locations, take_u32(reader));
    return caller && location ? stack_table_add_node(reader->table, caller, location) : 0;
}

static void read_list(struct piece_reader *reader, number_list *list, uint32_t (*read_one)(struct piece_reader *reader))
{
    for (uint32_t left = take_u32(reader); left > 0 && !reader->bytes.failed; left--) {
        uint32_t number = read_one(reader);
        reader->bytes.failed |= number == 0;
        ARRAY_APPEND(list, number);
    }
}

static void read_pairs(struct piece_reader *reader, struct stack_store *store, bool are_repeats)
{
    for (uint32_t left = take_u32(reader); left > 0 && !reader->bytes.failed; left--) {
        uint32_t number = take_u32(reader), other = take_u32(reader), node = 0;
        if (are_repeats)
            stack_table_release(stack_store_find(store, other, &node));
        else
            node = translate(reader, &reader->nodes, other);
        reader->bytes.failed |= left % 1024 == 0 && stack_store_bytes(store) > LIMIT_RECORDED_STACK_BYTES;
        if (node && !reader->bytes.failed)
            stack_store_put(store, number, reader->table, node);
    }
}

bool stack_piece_read(struct stack_store *store, const void *bytes, size_t size)
{
    struct piece_reader reader = {.bytes = byte_reader_of(bytes, size)};
    if (take_u32(&reader) != VERSION || stack_store_bytes(store) > LIMIT_RECORDED_STACK_BYTES)
        return false;
    reader.table = stack_store_table(store, false);
    ARRAY_APPEND(&reader.nodes, STACK_ROOT);
    ARRAY_APPEND(&reader.nodes, STACK_CUT);
    pthread_mutex_lock(&reader.table->lock);
    read_list(&reader, &reader.strings, read_text);
    read_list(&reader, &reader.mappings, read_mapping);
    read_list(&reader, &reader.locations, read_location);
    read_list(&reader, &reader.nodes, read_node);
    pthread_mutex_unlock(&reader.table->lock);
    read_pairs(&reader, store, false);
    read_pairs(&reader, store, true);
    stack_table_release(reader.table);
    free(reader.strings.items);
    free(reader.mappings.items);
    free(reader.locations.items);
    free(reader.nodes.items);
    return !reader.bytes.failed && reader.bytes.left == 0;
}

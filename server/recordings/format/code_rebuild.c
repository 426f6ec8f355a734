#include <search.h>

#include "server/base/limits.h"
#include "server/recordings/format/code.h"
#include "server/recordings/format/code_fields.h"
#include "server/recordings/format/message.h"

/* Followed by its description, if it is a range. */
struct code_entry {
    size_t order;
    struct code_range range; /* `heap` is NULL for an unload */
};

static int64_t end_time_of(const struct stored_message *message, unsigned field)
{
    return message->fields[field].number ? (int64_t)message_number(message, field) : STILL_LOADED;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct code_heap *)a)->name, ((const struct code_heap *)b)->name);
}

static struct code_heap *heap_named(struct code_rebuilder *rebuilder, const char *name)
{
    size_t bytes = sizeof(struct code_heap) + strlen(name) + 1;
    struct code_heap *made = allocate_zeroed(bytes);
    made->references = 1;
    memcpy(made->name, name, strlen(name));
    struct code_heap **node;
    while (!(node = tsearch(made, &rebuilder->heaps, by_name)))
        allocate_draw_on_reserve();
    if (*node == made)
        rebuilder->bytes += bytes;
    else
        free(made);
    return *node;
}

struct line_table {
    ARRAY_OF(char *) strings;
    ARRAY_OF(struct ringside_code_line) lines;
};

static bool read_lines(struct protobuf_reader bytes, struct line_table *table)
{
    for (struct protobuf_field field; protobuf_next(&bytes, &field);) {
        struct stored_message line;
        int length = (int)MIN(field.contents.left, RINGSIDE_MAX_CODE_NAME);
        if (field.number == RANGE_STRING)
            ARRAY_APPEND(&table->strings, format_string("%.*s", length, length ? (const char *)field.contents.at : ""));
        if (MAX(table->strings.count, table->lines.count) > UINT16_MAX)
            return false;
        if (field.number != RANGE_LINE)
            continue;
        if (!message_read(field.contents, &line))
            return false;
        uint64_t file = message_number(&line, LINE_FILE), function = message_number(&line, LINE_FUNCTION);
        if (file > table->strings.count || function > table->strings.count)
            return false;
        struct ringside_code_line row = {
            (uint32_t)message_number(&line, LINE_OFFSET), (uint32_t)message_number(&line, LINE_LINE),
            file ? table->strings.items[file - 1] : NULL, function ? table->strings.items[function - 1] : NULL};
        ARRAY_APPEND(&table->lines, row);
    }
    return true;
}

/* With its heap and description, and nothing else. NULL if it makes no sense. */
static struct code_entry *read_description(struct code_rebuilder *rebuilder, struct protobuf_reader bytes,
                                           const struct stored_message *message)
{
    char name[RINGSIDE_MAX_CODE_NAME + 1], module[sizeof name], heap[RINGSIDE_MAX_NAME + 1], tier[sizeof heap];
    struct line_table table = {0};
    void *memory = NULL;
    if (message_text(message, RANGE_NAME, name, sizeof name) && message_text(message, RANGE_HEAP, heap, sizeof heap) &&
        message_text(message, RANGE_TIER, tier, sizeof tier) &&
        message_text(message, RANGE_MODULE, module, sizeof module) && read_lines(bytes, &table)) {
        struct ringside_code_options options = {
            .tier = tier,
            .module = module,
            .method_id = message_number(message, RANGE_METHOD_ID),
            .lines = table.lines.items,
            .line_count = table.lines.count,
        };
        code_description_create(&memory, sizeof(struct code_entry), name, &options);
    }
    for (size_t i = 0; i < table.strings.count; i++)
        free(table.strings.items[i]);
    free(table.strings.items);
    free(table.lines.items);
    struct code_entry *entry = memory;
    if (entry) {
        entry->range = (struct code_range){.heap = heap_named(rebuilder, heap)};
        entry->range.flags = message_number(message, RANGE_PRECOMPILED) ? CODE_PRECOMPILED : 0;
        rebuilder->bytes += code_range_description(&entry->range)->bytes;
    }
    return entry;
}

static bool read_entry(struct code_rebuilder *rebuilder, const struct protobuf_field *field,
                       const struct stored_message *message)
{
    struct span span = {message_number(message, RANGE_START), message_number(message, RANGE_SIZE)};
    uint64_t kind = message_number(message, RANGE_KIND);
    if (!code_kind_valid((unsigned)MIN(kind, UINT8_MAX)) || span.start + MAX(span.size, 1) < span.start ||
        rebuilder->bytes > LIMIT_RECORDING_CODE_BYTES)
        return false;
    struct code_entry *entry = field->number == ENTRY_RANGE ? read_description(rebuilder, field->contents, message)
                                                            : allocate_zeroed(sizeof *entry);
    if (!entry)
        return false;
    entry->order = rebuilder->entries.count;
    entry->range.span = span;
    entry->range.kind = (uint8_t)kind;
    entry->range.loaded = (int64_t)message_number(message, RANGE_LOADED);
    entry->range.unloaded = end_time_of(message, RANGE_UNLOADED);
    rebuilder->bytes += 2 * sizeof *entry;
    ARRAY_APPEND(&rebuilder->entries, entry);
    return true;
}

/* The journal has every change since the first, so only that one's horizon counts. */
static bool read_state(struct code_rebuilder *rebuilder, struct protobuf_reader bytes,
                       const struct stored_message *message)
{
    if (!rebuilder->has_state)
        rebuilder->horizon = (int64_t)message_number(message, STATE_HORIZON);
    rebuilder->has_state = true;
    rebuilder->doubt_count = 0;
    for (struct protobuf_field field; protobuf_next(&bytes, &field);) {
        struct stored_message doubt;
        if (field.number != STATE_DOUBT)
            continue;
        if (rebuilder->doubt_count == MAX_DOUBTS || !message_read(field.contents, &doubt))
            return false;
        rebuilder->doubts[rebuilder->doubt_count++] =
            (struct doubt){(int64_t)message_number(&doubt, DOUBT_FROM), end_time_of(&doubt, DOUBT_TO)};
    }
    return !message_number(message, STATE_INCOMPLETE);
}

void code_rebuilder_add(struct code_rebuilder *rebuilder, const struct buffer *body)
{
    struct protobuf_reader reader = message_reader_of(body);
    bool sound = true;
    for (struct protobuf_field field; message_next(&reader, &field, &sound);) {
        struct stored_message message;
        if (field.number >= ENTRY_RANGE && field.number <= ENTRY_STATE)
            sound &= message_read(field.contents, &message) &&
                     (field.number == ENTRY_STATE ? read_state(rebuilder, field.contents, &message)
                                                  : read_entry(rebuilder, &field, &message));
    }
    rebuilder->incomplete |= !sound;
}

static int compare_identities(const struct code_range *a, const struct code_range *b)
{
    int order = COMPARE(a->loaded, b->loaded);
    order = order ? order : COMPARE(a->span.start, b->span.start);
    order = order ? order : COMPARE(a->span.size, b->span.size);
    return order ? order : COMPARE(a->kind, b->kind);
}

static int by_identity(const void *left, const void *right)
{
    const struct code_entry *a = *(struct code_entry *const *)left, *b = *(struct code_entry *const *)right;
    int order = compare_identities(&a->range, &b->range);
    return order ? order : COMPARE(a->order, b->order);
}

/* Among those that are still loaded the newest comes first, since it wins if an unload is missing. */
static int by_unloading(const void *left, const void *right)
{
    const struct code_entry *a = *(struct code_entry *const *)left, *b = *(struct code_entry *const *)right;
    int order = COMPARE(a->range.unloaded, b->range.unloaded);
    return order ? order : COMPARE(b->order, a->order);
}

/* Leaves one entry for each range: the last that describes it, with the last word on when it was unloaded. */
static size_t merge(struct code_entry **entries, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct code_entry *entry = entries[i], *before = kept ? entries[kept - 1] : NULL;
        bool known = before && compare_identities(&before->range, &entry->range) == 0;
        if (!entry->range.heap) {
            if (known)
                before->range.unloaded = entry->range.unloaded;
            free(entry);
            continue;
        }
        if (known)
            free(entries[--kept]);
        entries[kept++] = entry;
    }
    return kept;
}

static void release_heap(void *heap)
{
    code_heap_release(heap);
}

void code_rebuilder_finish(struct code_rebuilder *rebuilder, struct code_map *map)
{
    struct code_entry **entries = rebuilder->entries.items;
    size_t count = rebuilder->entries.count;
    if (count > 1)
        qsort(entries, count, sizeof(struct code_entry *), by_identity);
    count = merge(entries, count);
    if (count > 1)
        qsort(entries, count, sizeof(struct code_entry *), by_unloading);

    code_map_init(map, rebuilder->horizon, NULL, NULL);
    map->overflowed = rebuilder->incomplete || !rebuilder->has_state;
    map->doubt_count = rebuilder->doubt_count;
    memcpy(map->doubts, rebuilder->doubts, sizeof map->doubts);
    for (size_t i = 0; i < count; i++) {
        if (entries[i]->range.loaded < entries[i]->range.unloaded)
            code_map_restore(map, &entries[i]->range);
        free(entries[i]);
    }
    free(entries);
    tdestroy(rebuilder->heaps, release_heap);
}

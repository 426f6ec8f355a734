#include "proto/code_change.h"

#include <errno.h>
#include <string.h>

const char *const code_kind_names[] = {NULL, "method", "helper", "block", "stub"};

static size_t rows_offset(const struct code_description *description)
{
    size_t text = (size_t)description->name_length + description->tier_length + description->module_length + 3;
    return ROUND_UP(offsetof(struct code_description, text) + text, 4);
}

static const struct code_description_row *rows_of(const struct code_description *description)
{
    return (const void *)((const char *)description + rows_offset(description));
}

/* The distinct strings of a line table, with the offsets that they will have. */
struct string_pool {
    struct pooled_string {
        const char *text;
        uint32_t offset;
    } * slots;
    size_t mask;
    size_t end;
};

static uint32_t pool_string(struct string_pool *pool, const char *text)
{
    if (!text)
        return 0;
    size_t length = strlen(text);
    size_t index = hash_bytes(text, length) & pool->mask;
    while (pool->slots[index].text && strcmp(pool->slots[index].text, text) != 0)
        index = (index + 1) & pool->mask;
    if (!pool->slots[index].text) {
        pool->slots[index] = (struct pooled_string){text, (uint32_t)pool->end};
        pool->end += ROUND_UP(length + 1, 4);
    }
    return pool->slots[index].offset;
}

static int pool_lines(struct string_pool *pool, const struct ringside_code_line *lines, size_t count)
{
    if (!lines)
        return -EINVAL;
    if (count > CODE_MAX_LINE_BYTES / sizeof(struct code_description_row))
        return -E2BIG;
    size_t limit = pool->end + CODE_MAX_LINE_BYTES;
    pool->end += count * sizeof(struct code_description_row);
    pool->mask = 3;
    while (pool->mask < 3 * count)
        pool->mask = pool->mask * 2 + 1;
    pool->slots = calloc(pool->mask + 1, sizeof *pool->slots);
    if (!pool->slots)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && lines[i].offset < lines[i - 1].offset)
            return -EINVAL;
        pool_string(pool, lines[i].file);
        pool_string(pool, lines[i].function);
    }
    return pool->end > limit ? -E2BIG : 0;
}

static void write_lines(struct code_description *description, struct string_pool *pool,
                        const struct ringside_code_line *lines)
{
    struct code_description_row *rows = (struct code_description_row *)rows_of(description);
    for (size_t i = 0; i < description->line_count; i++) {
        rows[i] = (struct code_description_row){
            .offset = lines[i].offset,
            .line = lines[i].line,
            .file = (uint16_t)(pool_string(pool, lines[i].file) / 4),
            .function = (uint16_t)(pool_string(pool, lines[i].function) / 4),
        };
    }
    for (size_t i = 0; i <= pool->mask; i++) {
        const struct pooled_string *string = &pool->slots[i];
        if (string->text)
            memcpy((char *)description + string->offset, string->text, strlen(string->text));
    }
}

int code_description_create(void **head, size_t head_bytes, const char *name,
                            const struct ringside_code_options *options)
{
    static const struct ringside_code_options no_options;
    if (!options)
        options = &no_options;
    if (!name)
        return -EINVAL;
    const char *tier = options->tier ? options->tier : "", *module = options->module ? options->module : "";
    size_t name_length = strlen(name), tier_length = *tier ? strlen(tier) : 0,
           module_length = *module ? strlen(module) : 0;
    if (name_length > RINGSIDE_MAX_CODE_NAME || tier_length > RINGSIDE_MAX_NAME ||
        module_length > RINGSIDE_MAX_CODE_NAME)
        return -ENAMETOOLONG;

    struct code_description fixed = {
        .line_count = (uint32_t)options->line_count,
        .method_id = {(uint32_t)options->method_id, (uint32_t)(options->method_id >> 32)},
        .name_length = (uint16_t)name_length,
        .module_length = (uint16_t)module_length,
        .tier_length = (uint8_t)tier_length,
    };
    struct string_pool pool = {.end = rows_offset(&fixed)};
    int error = options->line_count ? pool_lines(&pool, options->lines, options->line_count) : 0;
    fixed.bytes = (uint32_t)pool.end;
    *head = error ? NULL : malloc(head_bytes + fixed.bytes);
    if (*head) {
        /* Zeros give every string its NUL, and make equal descriptions equal as bytes. */
        struct code_description *description = (void *)((char *)*head + head_bytes);
        memset(description, 0, fixed.bytes);
        memcpy(description, &fixed, offsetof(struct code_description, text));
        memcpy(description->text, name, name_length);
        if (tier_length + module_length > 0) {
            memcpy(description->text + name_length + 1, tier, tier_length);
            memcpy(description->text + name_length + 1 + tier_length + 1, module, module_length);
        }
        if (pool.slots)
            write_lines(description, &pool, options->lines);
    }
    free(pool.slots);
    return error || *head ? error : -ENOMEM;
}

static bool string_valid(const struct code_description *description, uint16_t quarter_offset)
{
    size_t offset = (size_t)quarter_offset * 4;
    return offset == 0 || (offset < description->bytes && ((const char *)description)[description->bytes - 1] == '\0');
}

bool code_description_valid(const struct code_description *description, size_t size)
{
    if (size < sizeof *description || description->bytes != size || description->name_length > RINGSIDE_MAX_CODE_NAME ||
        description->module_length > RINGSIDE_MAX_CODE_NAME ||
        rows_offset(description) + description->line_count * sizeof(struct code_description_row) > size)
        return false;
    const char *name_end = description->text + description->name_length;
    const char *tier_end = name_end + 1 + description->tier_length;
    if (*name_end || *tier_end || tier_end[1 + description->module_length])
        return false;
    const struct code_description_row *rows = rows_of(description);
    for (size_t i = 0; i < description->line_count; i++)
        if (!string_valid(description, rows[i].file) || !string_valid(description, rows[i].function))
            return false;
    return true;
}

static const char *string_at(const struct code_description *description, uint16_t quarter_offset)
{
    return quarter_offset ? (const char *)description + (size_t)quarter_offset * 4 : NULL;
}

struct ringside_code_line code_line(const struct code_description *description, size_t index)
{
    const struct code_description_row *row = &rows_of(description)[index];
    return (struct ringside_code_line){row->offset, row->line, string_at(description, row->file),
                                       string_at(description, row->function)};
}

size_t code_lines_at(const struct code_description *description, uint64_t offset, size_t *first)
{
    const struct code_description_row *rows = rows_of(description);
    size_t end = 0;
    for (size_t high = description->line_count; end < high;) {
        size_t middle = (end + high) / 2;
        if (rows[middle].offset <= offset)
            end = middle + 1;
        else
            high = middle;
    }
    *first = end;
    while (*first > 0 && rows[*first - 1].offset == rows[end - 1].offset)
        --*first;
    return end - *first;
}

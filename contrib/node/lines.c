#include "lines.h"

#include <stdlib.h>

/* The tables are caches: a function that is pushed out gets only the line where it begins. */
#define WAITING_SLOTS 1021
#define FUNCTION_SLOTS 65536
#define MAX_POSITIONS 16384 /* keeps a table within ringside_code_options' limit */

struct position {
    uint32_t code_offset, source_offset;
};

/* Named by the code's start until V8 has reported the code. */
struct positions {
    const char *start;
    size_t count, capacity;
    bool incomplete;
    struct position *items;
};

struct function {
    uint64_t id;
    size_t count;
    uint32_t source_offsets[]; /* sorted */
};

struct lines {
    struct positions *machine_code;
    struct positions *bytecode[WAITING_SLOTS]; /* V8 compiles several functions before it reports the first */
    struct function *functions[FUNCTION_SLOTS];
};

static void free_positions(struct positions *positions)
{
    if (positions)
        free(positions->items);
    free(positions);
}

struct lines *lines_create(void)
{
    return calloc(1, sizeof(struct lines));
}

void lines_destroy(struct lines *lines)
{
    if (!lines)
        return;
    free_positions(lines->machine_code);
    for (size_t i = 0; i < WAITING_SLOTS; i++)
        free_positions(lines->bytecode[i]);
    for (size_t i = 0; i < FUNCTION_SLOTS; i++)
        free(lines->functions[i]);
    free(lines);
}

void lines_start_positions(struct v8_code_event *event)
{
    /* WebAssembly's positions are offsets in a binary, which has no lines. */
    event->user_data = event->code_type == V8_WASM_CODE ? NULL : calloc(1, sizeof(struct positions));
}

void lines_add_position(const struct v8_code_event *event)
{
    struct positions *positions = event->user_data;
    if (!positions || positions->incomplete)
        return;
    if (positions->count == positions->capacity) {
        size_t capacity = positions->capacity ? positions->capacity * 2 : 32;
        void *items = capacity <= MAX_POSITIONS ? realloc(positions->items, capacity * sizeof(struct position)) : NULL;
        positions->incomplete = !items;
        if (!items)
            return;
        positions->items = items;
        positions->capacity = capacity;
    }
    positions->items[positions->count++] =
        (struct position){(uint32_t)event->position.code_offset, (uint32_t)event->position.source_offset};
}

static struct positions **slot_for(struct lines *lines, const struct v8_code_event *event)
{
    if (event->code_type == V8_BYTECODE)
        return &lines->bytecode[(uintptr_t)event->start / sizeof(void *) % WAITING_SLOTS];
    return &lines->machine_code;
}

void lines_end_positions(struct lines *lines, const struct v8_code_event *event)
{
    struct positions *positions = event->user_data;
    if (!lines || !positions) {
        free_positions(positions);
        return;
    }
    struct positions **slot = slot_for(lines, event);
    positions->start = event->start;
    free_positions(*slot);
    *slot = positions;
}

static struct positions *take_positions(struct lines *lines, const struct v8_code_event *event)
{
    struct positions **slot = slot_for(lines, event), *positions = *slot;
    *slot = NULL;
    if (positions && positions->start == event->start && positions->count && !positions->incomplete)
        return positions;
    free_positions(positions);
    return NULL;
}

static int compare_offsets(const void *left_pointer, const void *right_pointer)
{
    uint32_t left = *(const uint32_t *)left_pointer, right = *(const uint32_t *)right_pointer;
    return (left > right) - (left < right);
}

void lines_remember_bytecode(struct lines *lines, const struct v8_code_event *event, const struct code_name *name)
{
    struct positions *positions = take_positions(lines, event);
    struct function *function = positions ? malloc(sizeof *function + positions->count * sizeof(uint32_t)) : NULL;
    if (function) {
        *function = (struct function){.id = name->function_id, .count = positions->count};
        for (size_t i = 0; i < positions->count; i++)
            function->source_offsets[i] = positions->items[i].source_offset;
        qsort(function->source_offsets, function->count, sizeof(uint32_t), compare_offsets);
        free(lines->functions[function->id % FUNCTION_SLOTS]);
        lines->functions[function->id % FUNCTION_SLOTS] = function;
    }
    free_positions(positions);
}

static uint32_t own_line(const struct function *function, const struct v8_code_event *event, uint32_t source_offset)
{
    if (!bsearch(&source_offset, function->source_offsets, function->count, sizeof(uint32_t), compare_offsets))
        return 0;
    int line = v8.line_of(event->script, (int)source_offset);
    return line < 0 ? 0 : (uint32_t)line + 1;
}

/* Rows with one offset would mean inlined calls, so a later position at the same offset replaces the earlier. */
static size_t append_row(struct ringside_code_line *rows, size_t count, struct ringside_code_line row)
{
    if (rows[count - 1].offset == row.offset)
        count--;
    if (count == 0 || rows[count - 1].line != row.line)
        rows[count++] = row;
    return count;
}

struct ringside_code_line *lines_build(struct lines *lines, const struct v8_code_event *event,
                                       const struct code_name *name, size_t *count)
{
    struct positions *positions = take_positions(lines, event);
    const struct function *function = lines->functions[name->function_id % FUNCTION_SLOTS];
    size_t known = positions && function && function->id == name->function_id ? positions->count : 0;

    struct ringside_code_line *rows = name->line ? malloc((known + 1) * sizeof *rows) : NULL;
    *count = 0;
    if (rows) {
        const char *file = name->file[0] ? name->file : NULL;
        rows[(*count)++] = (struct ringside_code_line){.line = name->line, .file = file};
        /* The first position is the function's own start, which its bytecode does not list. */
        for (size_t i = 1; i < known && positions->items[i].code_offset < event->size; i++) {
            struct position at = positions->items[i];
            bool at_start = at.source_offset == positions->items[0].source_offset;
            uint32_t line = at_start ? name->line : own_line(function, event, at.source_offset);
            *count = append_row(rows, *count, (struct ringside_code_line){at.code_offset, line, file, NULL});
        }
    }
    free_positions(positions);
    return rows;
}

#include "server/naming/locations.h"

#include <stdio.h>
#include <string.h>

struct key {
    uint64_t address;
    uint64_t code; /* the native module; or when the range was loaded, since its memory may be used again */
    uint32_t range_id;
    uint16_t kind;
    uint16_t uncertain;
};

struct location_cache *location_cache_create(struct stack_table *table)
{
    struct location_cache *cache = allocate(sizeof *cache);
    *cache = (struct location_cache){.references = 1, .table = table, .known.value_bytes = sizeof(uint32_t)};
    return cache;
}

void location_cache_release(struct location_cache *cache)
{
    if (!cache || --cache->references > 0)
        return;
    for (size_t i = 0; i < cache->modules.count; i++)
        native_module_release(cache->modules.items[i]);
    free(cache->modules.items);
    intern_set_clear(&cache->known);
    stack_table_release(cache->table);
    free(cache);
}

/* With one line, which is blank. The rest of the array is left as it is, since it is large. */
static void begin_location(struct stack_location *location, uint64_t address, uint8_t kind, bool uncertain)
{
    memset(location, 0, stack_location_bytes(1));
    location->address = address;
    location->line_count = 1;
    location->kind = kind;
    location->uncertain = uncertain;
}

static struct stack_line line_of(struct stack_table *table, const char *function, const char *file, uint32_t line)
{
    return (struct stack_line){stack_table_add_string(table, function), stack_table_add_string(table, file), line};
}

static uint32_t mapping_of_heap(struct stack_table *table, const struct code_heap *heap)
{
    char path[RINGSIDE_MAX_NAME + 16];
    snprintf(path, sizeof path, "[jit: %s]", heap->name);
    struct stack_mapping mapping = {heap->bounds.start, heap->bounds.size ? span_end(&heap->bounds) : UINT64_MAX,
                                    .path = stack_table_add_string(table, path)};
    return stack_table_add_mapping(table, &mapping);
}

static void add_generated_lines(struct stack_table *table, struct stack_location *location,
                                const struct code_range *range)
{
    const struct code_description *description = code_range_description(range);
    const char *name = code_name(description)[0] ? code_name(description) : "[unnamed]";
    size_t first, count = code_lines_at(description, location->address - range->span.start, &first);
    location->lines[0] = line_of(table, name, NULL, 0);
    location->line_count = (uint16_t)MAX(MIN(count, LOCATION_MAX_LINES), 1);
    for (size_t i = 0; i < MIN(count, LOCATION_MAX_LINES); i++) {
        bool is_outermost = i + 1 == location->line_count;
        struct ringside_code_line line = code_line(description, first + (is_outermost ? count - 1 : i));
        location->lines[i] =
            line_of(table, line.function && line.function[0] ? line.function : name, line.file, line.line);
    }
}

uint32_t location_of_generated(struct location_cache *cache, const struct code_range *range, uint64_t address,
                               bool uncertain)
{
    struct key key = {address, (uint64_t)range->loaded, range->id, range->kind, uncertain};
    uint32_t *number = intern_set_value_of(&cache->known, &key, sizeof key);
    if (*number)
        return *number;
    struct stack_location location;
    begin_location(&location, address, range->kind, uncertain);
    location.mapping = mapping_of_heap(cache->table, range->heap);
    location.module = stack_table_add_string(cache->table, code_module(code_range_description(range)));
    location.tier = stack_table_add_string(cache->table, code_tier(code_range_description(range)));
    add_generated_lines(cache->table, &location, range);
    return *number = stack_table_add_location(cache->table, &location);
}

uint32_t location_of_named_frame(struct location_cache *cache, const struct sample_frame *frame)
{
    struct stack_location location;
    begin_location(&location, 0, RINGSIDE_CODE_METHOD, false);
    location.module = stack_table_add_string(cache->table, frame->module);
    location.tier = stack_table_add_string(cache->table, frame->tier);
    location.lines[0] = line_of(cache->table, frame->name, frame->file, frame->line);
    return stack_table_add_location(cache->table, &location);
}

static struct key key_of_place(struct native_place place, uint64_t address)
{
    return (struct key){address, (uintptr_t)place.module, 0, place.module ? LOCATION_NATIVE : LOCATION_UNKNOWN,
                        place.uncertain};
}

static uint32_t remember(struct location_cache *cache, struct native_place place, const struct stack_location *location)
{
    struct key key = key_of_place(place, location->address);
    return *(uint32_t *)intern_set_value_of(&cache->known, &key, sizeof key) =
               stack_table_add_location(cache->table, location);
}

uint32_t location_find(const struct location_cache *cache, struct native_place place, uint64_t address)
{
    struct key key = key_of_place(place, address);
    uint32_t entry = intern_set_find(&cache->known, &key, sizeof key);
    return entry ? *(const uint32_t *)intern_set_value(&cache->known, entry) : 0;
}

static void hold_module(struct location_cache *cache, struct native_module *module)
{
    for (size_t i = cache->modules.count; i-- > 0;)
        if (cache->modules.items[i] == module)
            return;
    ARRAY_APPEND(&cache->modules, native_module_hold(module));
}

uint32_t location_of_native(struct location_cache *cache, struct native_place place, uint64_t address,
                            const struct native_symbol *symbol)
{
    struct stack_table *table = cache->table;
    struct stack_location location;
    begin_location(&location, address, LOCATION_NATIVE, place.uncertain);
    location.module = stack_table_add_string(table, place.module->path);
    location.mapping = stack_table_add_mapping(
        table, &(struct stack_mapping){place.module->start, place.module->end, place.module->file_offset,
                                       location.module, stack_table_add_string(table, symbol->build_id)});
    location.lines[0] = line_of(table, symbol->name, NULL, 0);
    const char *frames = symbol->frames;
    for (uint32_t i = 0; i < MIN(symbol->place.frame_count, LOCATION_MAX_LINES); i++) {
        struct native_frame frame = native_frame_next(&frames);
        location.lines[i] = line_of(table, frame.function ? frame.function : "??", frame.file, frame.line);
        location.line_count = (uint16_t)(i + 1);
    }
    hold_module(cache, place.module);
    uint32_t number = remember(cache, place, &location);
    /* A file of another format is a runtime's image, whose code is for the runtime to report. */
    if (!stack_location_has_name(&location) && (!place.module->file || place.module->file->is_elf))
        stack_table_add_failure(table, number, symbol->warning);
    return number;
}

uint32_t location_of_unknown(struct location_cache *cache, uint64_t address, bool uncertain)
{
    struct stack_location location;
    begin_location(&location, address, LOCATION_UNKNOWN, uncertain);
    return remember(cache, (struct native_place){.uncertain = uncertain}, &location);
}

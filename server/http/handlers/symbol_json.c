#include "server/http/handlers/symbol_json.h"

#include "server/json/writer.h"

/* What the runtime did not give is left out, which halves a large reply. */
void symbol_write_range(struct buffer *json, const struct code_range *range)
{
    const struct code_description *description = code_range_description(range);
    json_address(json, "start", range->span.start);
    json_unsigned(json, "size", range->span.size);
    json_string(json, "name", code_name(description));
    json_string(json, "kind", code_kind_names[range->kind]);
    json_string(json, "heap", range->heap->name);
    if (range->flags & CODE_PRECOMPILED)
        json_boolean(json, "precompiled", true);
    if (code_tier(description))
        json_string(json, "tier", code_tier(description));
    if (code_module(description))
        json_string(json, "module", code_module(description));
    if (code_method_id(description))
        json_unsigned(json, "method_id", code_method_id(description));
}

static void write_place(struct buffer *json, struct ringside_code_line line)
{
    if (line.file)
        json_string(json, "file", line.file);
    if (line.line)
        json_unsigned(json, "line", line.line);
}

void symbol_write_resolved(struct buffer *json, const struct code_range *range, uint64_t address)
{
    const struct code_description *description = code_range_description(range);
    uint64_t offset = address - range->span.start;
    symbol_write_range(json, range);
    json_unsigned(json, "offset", offset);

    size_t first, count = code_lines_at(description, offset, &first);
    if (count == 0)
        return;
    write_place(json, code_line(description, first));
    json_begin_array(json, "frames");
    for (size_t i = first; i < first + count; i++) {
        struct ringside_code_line line = code_line(description, i);
        json_begin_object(json, NULL);
        json_string(json, "function", line.function ? line.function : code_name(description));
        write_place(json, line);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_if_known(struct buffer *json, const char *key, const char *text)
{
    if (text)
        json_string(json, key, text);
}

static void write_native_frames(struct buffer *json, const struct native_symbol *symbol)
{
    const char *frames = symbol->frames;
    for (uint32_t i = 0; i < symbol->place.frame_count; i++) {
        struct native_frame frame = native_frame_next(&frames);
        struct ringside_code_line line = {.file = frame.file, .line = frame.line};
        if (i == 0) {
            write_place(json, line);
            json_begin_array(json, "frames");
        }
        json_begin_object(json, NULL);
        json_string(json, "function", frame.function ? frame.function : "??");
        write_place(json, line);
        json_end_object(json);
    }
    if (symbol->place.frame_count > 0)
        json_end_array(json);
}

/* With no symbol, the range begins where the file's first byte would be, so that `offset` is one in the file. */
void symbol_write_native(struct buffer *json, const struct native_module *module, const struct native_symbol *symbol,
                         uint64_t address)
{
    uint64_t start = symbol->name ? address - symbol->place.offset : module->start - module->file_offset;
    json_address(json, "start", start);
    json_unsigned(json, "size", symbol->name ? symbol->place.size : module->end - start);
    json_string(json, "name", symbol->name);
    json_string(json, "kind", "native");
    json_null(json, "heap");
    json_string(json, "module", module->path);
    json_unsigned(json, "offset", address - start);
    if (symbol->place.has_address)
        json_address(json, "module_address", symbol->place.address);
    write_if_known(json, "build_id", symbol->build_id);
    write_if_known(json, "linkage_name", symbol->linkage_name);
    write_if_known(json, "warning", symbol->warning);
    write_native_frames(json, symbol);
}

void symbol_write_doubts(struct buffer *json, bool uncertain, bool before_horizon)
{
    json_boolean(json, "uncertain", uncertain);
    if (before_horizon)
        json_boolean(json, "before_horizon", true);
}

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

void symbol_write_doubts(struct buffer *json, bool uncertain, bool before_horizon)
{
    json_boolean(json, "uncertain", uncertain);
    if (before_horizon)
        json_boolean(json, "before_horizon", true);
}

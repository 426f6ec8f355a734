#include "server/stacks/json.h"

#include "server/json/writer.h"

void stack_frame_write_json(struct buffer *json, const struct stack_frame *frame)
{
    json_string(json, "name", frame->name);
    json_string(json, "module", frame->module);
    json_string(json, "file", frame->file);
    if (frame->line)
        json_unsigned(json, "line", frame->line);
    else
        json_null(json, "line");
    json_string(json, "kind", frame->kind);
    json_string(json, "tier", frame->tier);
    json_boolean(json, "inlined", frame->inlined);
}

void stack_write_json(struct buffer *json, struct stack_store *store, uint32_t number)
{
    AUTO_STACK stack = stack_open(store, number);
    json_begin_array(json, "stack");
    for (size_t i = 0; i < stack.frames.count; i++) {
        const struct stack_frame *frame = &stack.frames.items[i];
        json_begin_object(json, NULL);
        if (frame->address)
            json_address(json, "address", frame->address);
        else
            json_null(json, "address");
        stack_frame_write_json(json, frame);
        if (frame->uncertain)
            json_boolean(json, "uncertain", true);
        json_end_object(json);
    }
    json_end_array(json);
    json_boolean(json, "stack_truncated", stack.truncated);
}

/* A line for each stack: its frames from the root, with semicolons between them, a space, and a count. */
#include <inttypes.h>

#include "proto/utf8.h"
#include "server/base/limits.h"
#include "server/profiles/formats/format.h"
#include "server/profiles/formats/view.h"

/* The format has no escapes. Empties `title`. */
static void put_frame(struct buffer *out, struct buffer *title)
{
    char *start = buffer_reserve(out, 3 * title->length + 1);
    char *end = utf8_copy_line(start, buffer_text(title), title->length);
    for (char *at = start; (at = memchr(at, ';', (size_t)(end - at)));)
        *at = ',';
    *end++ = ';';
    buffer_end_at(out, end);
    title->length = 0;
}

bool profile_write_folded(struct buffer *out, const struct profile_export *export)
{
    AUTO_VIEW view;
    AUTO_BUFFER title = {0};
    bool fits = profile_view_open(&view, export->profile, VIEW_NAMES, export->by_thread);
    for (uint32_t number = 1; fits && number <= intern_set_count(&view.stacks); number++) {
        const struct view_stack *stack = intern_set_key(&view.stacks, number);
        const struct profile_totals *totals = intern_set_value(&view.stacks, number);
        size_t depth = view_stack_depth(&view, number);
        if (stack->thread) {
            thread_write_title(&title, export->profile, stack->thread);
            put_frame(out, &title);
        }
        if (stack->truncated || depth == 0)
            buffer_append_text(out, TRUNCATED_NAME ";");
        for (size_t i = 0; fits && i < depth; i++) {
            frame_write_title(&title, view_frame(&view, stack->frames[i]));
            put_frame(out, &title);
            fits = out->length < LIMIT_PROFILE_REPLY_BYTES;
        }
        out->length--;
        buffer_printf(out, " %" PRIu64 "\n", profile_periods(export->profile, totals->weight));
    }
    return fits;
}

#include "server/profiles/formats/view.h"

#include "server/base/limits.h"

typedef ARRAY_OF(uint32_t) number_list;

static uint32_t add_frame(struct profile_view *view, enum view_detail detail, const struct stack_location *location,
                          size_t index)
{
    struct stack_line line = location->lines[index];
    uint32_t key[] = {
        line.function,  line.function ? 0 : location->module, line.file, location->module, line.line, location->tier,
        location->kind, index + 1 < location->line_count};
    size_t words = detail == VIEW_NAMES ? 2 : detail == VIEW_FUNCTIONS ? 3 : COUNT_OF(key);
    uint32_t number = intern_set_add(&view->frames, key, words * sizeof *key);
    *(struct stack_frame *)intern_set_value(&view->frames, number) =
        stack_frame_of(view->profile->table, location, index);
    return number - 1;
}

bool profile_view_open(struct profile_view *view, const struct profile *profile, enum view_detail detail,
                       bool by_thread)
{
    const struct stack_table *table = profile->table;
    *view = (struct profile_view){
        profile, {.value_bytes = sizeof(struct stack_frame)}, {.value_bytes = sizeof(struct profile_totals)}};
    /* Each location's frames, outermost first, begin in `frames` where `starts` says. */
    number_list frames = {0}, key = {0};
    AUTO_FREE size_t *starts = allocate_zeroed((intern_set_count(&table->locations) + 1) * sizeof *starts);
    ARRAY_APPEND(&frames, 0);
    uint32_t number = 1;
    for (; number <= intern_set_count(&profile->stacks) && intern_set_bytes(&view->stacks) < LIMIT_PROFILE_REPLY_BYTES;
         number++) {
        const struct profile_stack *stack = intern_set_key(&profile->stacks, number);
        uint32_t locations[LIMIT_STACK_FRAMES];
        struct stack_path path = stack_table_path(table, stack->node, locations);
        key.count = 0;
        ARRAY_APPEND(&key, by_thread ? stack->thread : 0);
        ARRAY_APPEND(&key, path.truncated);
        for (size_t i = path.count; i-- > 0;) {
            const struct stack_location *location = stack_table_location(table, locations[i]);
            if (!starts[locations[i]]) {
                starts[locations[i]] = frames.count;
                for (size_t line = location->line_count; line-- > 0;)
                    ARRAY_APPEND(&frames, add_frame(view, detail, location, line));
            }
            for (size_t line = 0; line < location->line_count; line++)
                ARRAY_APPEND(&key, frames.items[starts[locations[i]] + line]);
        }
        const struct profile_totals *added = intern_set_value(&profile->stacks, number);
        struct profile_totals *totals = intern_set_value_of(&view->stacks, key.items, key.count * sizeof *key.items);
        totals->samples += added->samples;
        totals->weight += added->weight;
    }
    free(frames.items);
    free(key.items);
    return number > intern_set_count(&profile->stacks);
}

void profile_view_close(struct profile_view *view)
{
    intern_set_clear(&view->frames);
    intern_set_clear(&view->stacks);
}

void frame_write_title(struct buffer *text, const struct stack_frame *frame)
{
    if (frame->name || !frame->module) {
        buffer_append_text(text, frame->name ? frame->name : UNKNOWN_NAME);
        return;
    }
    const char *slash = strrchr(frame->module, '/');
    buffer_printf(text, frame->module[0] == '[' ? "%s" : "[%s]", slash ? slash + 1 : frame->module);
}

void thread_write_title(struct buffer *text, const struct profile *profile, uint32_t number)
{
    const struct profile_thread *thread = intern_set_key(&profile->threads, number);
    struct thread_name name = origin_thread_name(thread->origin, (uint32_t)thread->tid);
    if (profile->origins.count > 1)
        buffer_printf(text, "%s (pid %u): ", thread->origin->name, thread->origin->pid);
    buffer_printf(text, "%s (tid %u)", name.text[0] ? name.text : "thread", name.tid);
}

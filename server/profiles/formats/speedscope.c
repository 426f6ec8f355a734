/* speedscope's own file format: a "sampled" profile for each thread, the busiest first, with shared frames. */
#include "config.h"
#include "server/base/limits.h"
#include "server/json/writer.h"
#include "server/profiles/formats/format.h"
#include "server/profiles/formats/view.h"

struct entry {
    uint64_t thread_weight;
    uint32_t thread;
    uint32_t stack;
};

static int compare_entries(const void *a, const void *b)
{
    const struct entry *first = a, *second = b;
    if (first->thread_weight != second->thread_weight)
        return first->thread_weight > second->thread_weight ? -1 : 1;
    if (first->thread != second->thread)
        return first->thread < second->thread ? -1 : 1;
    return (first->stack > second->stack) - (first->stack < second->stack);
}

static uint64_t weight_of(const struct profile_view *view, uint32_t stack)
{
    return ((const struct profile_totals *)intern_set_value(&view->stacks, stack))->weight;
}

/* The caller frees it. */
static struct entry *stacks_by_thread(const struct profile_view *view)
{
    uint32_t count = intern_set_count(&view->stacks);
    struct entry *entries = allocate_zeroed((count + 1) * sizeof *entries);
    AUTO_FREE uint64_t *weights = allocate_zeroed((intern_set_count(&view->profile->threads) + 1) * sizeof *weights);
    for (uint32_t i = 0; i < count; i++) {
        entries[i] =
            (struct entry){0, ((const struct view_stack *)intern_set_key(&view->stacks, i + 1))->thread, i + 1};
        weights[entries[i].thread] += weight_of(view, i + 1);
    }
    for (uint32_t i = 0; i < count; i++)
        entries[i].thread_weight = weights[entries[i].thread];
    qsort(entries, count, sizeof *entries, compare_entries);
    return entries;
}

/* The mark of a truncated stack comes after the view's frames. */
static void write_frames(struct buffer *json, const struct profile_view *view)
{
    AUTO_BUFFER title = {0};
    json_begin_object(json, "shared");
    json_begin_array(json, "frames");
    for (uint32_t i = 0; i < intern_set_count(&view->frames) && json->length < LIMIT_PROFILE_REPLY_BYTES; i++) {
        title.length = 0;
        frame_write_title(&title, view_frame(view, i));
        json_begin_object(json, NULL);
        json_string(json, "name", buffer_text(&title));
        if (view_frame(view, i)->file)
            json_string(json, "file", view_frame(view, i)->file);
        json_end_object(json);
    }
    json_raw(json, NULL, "{\"name\":\"" TRUNCATED_NAME "\"}");
    json_end_array(json);
    json_end_object(json);
}

static void write_thread(struct buffer *json, const struct profile_view *view, const struct entry *entries,
                         size_t count)
{
    AUTO_BUFFER title = {0};
    if (entries->thread)
        thread_write_title(&title, view->profile, entries->thread);
    json_begin_object(json, NULL);
    json_string(json, "type", "sampled");
    json_string(json, "name", entries->thread ? buffer_text(&title) : "all threads");
    json_string(json, "unit", "nanoseconds");
    json_unsigned(json, "startValue", 0);
    json_unsigned(json, "endValue", entries->thread_weight);
    json_begin_array(json, "samples");
    for (size_t i = 0; i < count && json->length < LIMIT_PROFILE_REPLY_BYTES; i++) {
        const struct view_stack *stack = intern_set_key(&view->stacks, entries[i].stack);
        json_begin_array(json, NULL);
        if (stack->truncated)
            json_unsigned(json, NULL, intern_set_count(&view->frames));
        for (size_t depth = 0; depth < view_stack_depth(view, entries[i].stack); depth++)
            json_unsigned(json, NULL, stack->frames[depth]);
        json_end_array(json);
    }
    json_end_array(json);
    json_begin_array(json, "weights");
    for (size_t i = 0; i < count; i++)
        json_unsigned(json, NULL, weight_of(view, entries[i].stack));
    json_end_array(json);
    json_end_object(json);
}

bool profile_write_speedscope(struct buffer *json, const struct profile_export *export)
{
    const struct profile *profile = export->profile;
    AUTO_VIEW view;
    if (!profile_view_open(&view, profile, VIEW_FUNCTIONS, export->by_thread))
        return false;
    AUTO_BUFFER name = {0};
    if (profile->origins.count == 1)
        buffer_printf(&name, "%s: ", profile->origins.items[0]->name);
    summary_write_line(&name, profile, export->summary);

    json_begin_object(json, NULL);
    json_string(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_string(json, "exporter", "ringside@" PACKAGE_VERSION);
    json_string(json, "name", buffer_text(&name));
    write_frames(json, &view);
    json_begin_array(json, "profiles");
    AUTO_FREE struct entry *entries = stacks_by_thread(&view);
    size_t count = intern_set_count(&view.stacks), first = 0;
    /* A file with no profile would not open, so an empty one has one with no samples. */
    do {
        size_t end = first;
        while (end < count && entries[end].thread == entries[first].thread)
            end++;
        write_thread(json, &view, entries + first, end - first);
        first = end;
    } while (first < count);
    json_end_array(json);
    json_end_object(json);
    return json->length < LIMIT_PROFILE_REPLY_BYTES;
}

/* The schema `Profile`, which has all that is known. */
#include "server/stacks/json.h"

#include "server/base/limits.h"
#include "server/json/values.h"
#include "server/json/writer.h"
#include "server/profiles/formats/format.h"
#include "server/profiles/formats/view.h"

static void write_share(struct buffer *json, const char *key, double share)
{
    char text[JSON_SCALAR_ROOM];
    *json_put_double(text, share) = '\0';
    json_raw(json, key, text);
}

static void write_summary(struct buffer *json, const struct profile *profile, const struct profile_summary *summary)
{
    json_string(json, "process", profile->origins.count == 1 ? profile->origins.items[0]->id.text : NULL);
    profile_options_write_members(json, &profile->options);
    json_string(json, "sampler", profile->sampler[0] ? profile->sampler : NULL);
    json_time(json, "from", profile->from);
    json_time(json, "to", profile->to);
    json_unsigned(json, "samples", summary->totals.samples);
    json_unsigned(json, "weight_ns", summary->totals.weight);
    json_unsigned(json, "lost", profile->lost);
    json_unsigned(json, "truncated_samples", summary->truncated);
    json_unsigned(json, "uncertain_samples", summary->uncertain);
    write_share(json, "resolved_share", summary->resolved_share);
    write_share(json, "resolved_leaf_share", summary->resolved_leaf_share);
    json_begin_array(json, "unresolved");
    for (const struct unresolved_region *at = summary->regions; at < summary->regions + summary->region_count; at++) {
        json_begin_object(json, NULL);
        json_string(json, "module", at->module);
        json_address(json, "start", at->start);
        json_unsigned(json, "size", at->size);
        json_unsigned(json, "samples", at->samples);
        json_unsigned(json, "leaf_samples", at->leaf_samples);
        json_end_object(json);
    }
    json_end_array(json);
    json_boolean(json, "partial", profile->partial);
    json_begin_array(json, "warnings");
    for (size_t i = 0; i < profile->warnings.count; i++)
        json_string(json, NULL, profile->warnings.items[i]);
    json_end_array(json);
}

static void write_threads(struct buffer *json, const struct profile *profile)
{
    json_begin_array(json, "threads");
    for (uint32_t number = 1; number <= intern_set_count(&profile->threads); number++) {
        const struct profile_thread *thread = intern_set_key(&profile->threads, number);
        struct thread_name name = origin_thread_name(thread->origin, (uint32_t)thread->tid);
        json_begin_object(json, NULL);
        json_string(json, "process", thread->origin->id.text);
        json_unsigned(json, "pid", thread->origin->pid);
        json_unsigned(json, "tid", thread->tid);
        json_string(json, "name", name.text[0] ? name.text : NULL);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_stack(struct buffer *json, const struct profile_view *view, uint32_t number)
{
    const struct view_stack *stack = intern_set_key(&view->stacks, number);
    const struct profile_totals *totals = intern_set_value(&view->stacks, number);
    json_begin_object(json, NULL);
    json_begin_array(json, "frames");
    for (size_t i = 0; i < view_stack_depth(view, number); i++)
        json_unsigned(json, NULL, stack->frames[i]);
    json_end_array(json);
    if (stack->thread) {
        json_unsigned(json, "thread", stack->thread - 1);
        json_unsigned(json, "tid",
                      ((const struct profile_thread *)intern_set_key(&view->profile->threads, stack->thread))->tid);
    }
    json_unsigned(json, "samples", totals->samples);
    json_unsigned(json, "weight_ns", totals->weight);
    json_boolean(json, "truncated", stack->truncated);
    json_end_object(json);
}

bool profile_write_json(struct buffer *json, const struct profile_export *export)
{
    AUTO_VIEW view;
    if (!profile_view_open(&view, export->profile, VIEW_EVERYTHING, export->by_thread))
        return false;
    json_begin_object(json, NULL);
    write_summary(json, export->profile, export->summary);
    json_begin_array(json, "frames");
    for (uint32_t i = 0; i < intern_set_count(&view.frames) && json->length < LIMIT_PROFILE_REPLY_BYTES; i++) {
        json_begin_object(json, NULL);
        stack_frame_write_json(json, view_frame(&view, i));
        json_end_object(json);
    }
    json_end_array(json);
    write_threads(json, export->profile);
    json_begin_array(json, "stacks");
    for (uint32_t number = 1; number <= intern_set_count(&view.stacks) && json->length < LIMIT_PROFILE_REPLY_BYTES;
         number++)
        write_stack(json, &view, number);
    json_end_array(json);
    json_end_object(json);
    return json->length < LIMIT_PROFILE_REPLY_BYTES;
}

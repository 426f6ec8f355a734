#include "server/exports/values.h"
#include "server/json/writer.h"
#include "server/queries/tally.h"

static void write_value(struct buffer *json, const char *key, struct field_value value)
{
    char text[JSON_STRING_ROOM(LIMIT_TOP_TEXT_BYTES)];
    *value_put_json(text, &value) = '\0';
    json_raw(json, key, text);
}

static void write_distribution(struct buffer *json, const struct question *question, struct distribution *distribution)
{
    write_value(json, "min", value_of_rank(distribution->type, distribution->least));
    write_value(json, "max", value_of_rank(distribution->type, distribution->greatest));
    json_real(json, "mean", distribution_mean(distribution));
    json_begin_object(json, "quantiles");
    for (size_t i = 0; i < question->quantile_count; i++) {
        char key[JSON_SCALAR_ROOM];
        *json_put_double(key, question->quantiles[i]) = '\0';
        write_value(json, key, distribution_quantile(distribution, question->quantiles[i]));
    }
    json_end_object(json);
    json_real(json, "quantile_error", distribution_error(distribution));
}

static void write_top(struct buffer *json, const struct question *question, struct top_values *top)
{
    top_values_sort(top);
    json_begin_array(json, "top");
    for (size_t i = 0; i < MIN(top->count, question->top); i++) {
        bool is_cut;
        json_begin_object(json, NULL);
        write_value(json, "value", top_values_value(top, i, &is_cut));
        json_unsigned(json, "count", top->slots[i].count);
        if (top->slots[i].missed > 0)
            json_unsigned(json, "count_error", top->slots[i].missed);
        if (is_cut)
            json_boolean(json, "truncated", true);
        json_end_object(json);
    }
    json_end_array(json);
    json_unsigned(json, "top_error", top->error);
}

static void write_rate(struct buffer *json, const struct summary *summary, uint64_t count)
{
    if (summary->to > summary->from)
        json_real(json, "rate",
                  (double)count * (double)SECOND / ((double)((uint64_t)summary->to - (uint64_t)summary->from)));
    else
        json_null(json, "rate");
}

static void write_group(struct buffer *json, const struct summary *summary, struct group *group)
{
    const struct schema *schema = group->schema;
    json_begin_object(json, NULL);
    json_string(json, "provider", schema->provider[0] ? schema->provider : NULL);
    json_string(json, "event", schema->name[0] ? schema->name : NULL);
    json_unsigned(json, "count", group->count);
    write_rate(json, summary, group->count);
    if (schema->role == ROLE_SPAN)
        json_unsigned(json, "spans", group->spans);
    if (group->type) {
        json_string(json, "type", field_type_name(group->type));
        json_unsigned(json, "values", group->values);
    }
    if (group->distribution.count > 0)
        write_distribution(json, &summary->question, &group->distribution);
    if (group->type && summary->question.top > 0)
        write_top(json, &summary->question, &group->top);
    json_end_object(json);
}

static void write_series(struct buffer *json, const struct summary *summary)
{
    json_begin_array(json, "series");
    for (size_t i = 0; i < summary->series.count; i++) {
        const struct bucket *bucket = &summary->series.items[i];
        json_begin_object(json, NULL);
        json_time(json, "time", bucket->start);
        json_unsigned(json, "count", bucket->count);
        json_unsigned(json, "lost", bucket->lost);
        if (bucket->max_type)
            write_value(json, "max", value_of_rank(bucket->max_type, bucket->max_rank));
        json_end_object(json);
    }
    json_end_array(json);
}

static int by_count_and_name(const struct group *a, const struct group *b)
{
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    int order = strcmp(a->schema->provider, b->schema->provider);
    return order ? order : strcmp(a->schema->name, b->schema->name);
}

void summary_write(struct buffer *json, struct summary *summary)
{
    HASH_SORT(summary->groups, by_count_and_name);
    uint64_t events = 0;
    for (const struct group *group = summary->groups; group; group = group->hh.next)
        events += group->count;

    json_begin_object(json, NULL);
    json_time(json, "from", summary->from == INT64_MAX ? 0 : summary->from);
    json_time(json, "to", summary->to);
    json_unsigned(json, "last_seq", summary->last_seq);
    json_unsigned(json, "events", events);
    write_rate(json, summary, events);
    json_unsigned(json, "lost", summary->lost);
    json_unsigned(json, "gap", summary->gap);
    left_out_write(json, &summary->reader.left_out);
    json_begin_array(json, "warnings");
    warnings_write(json, &summary->warnings);
    json_end_array(json);
    json_begin_array(json, "groups");
    for (struct group *group = summary->groups; group && group->count > 0; group = group->hh.next)
        write_group(json, summary, group);
    json_end_array(json);
    if (summary->question.interval)
        write_series(json, summary);
    json_end_object(json);
}

#include "server/queries/summary.h"

#include <math.h>

#include "server/base/clock.h"
#include "server/base/state_lock.h"
#include "server/queries/tally.h"
#include "server/sessions/contents.h"
#include "server/sessions/warnings.h"

#define STEP_BYTES (16 * MIB)

/* How the records of one type are counted. */
struct type_plan {
    struct bound_filter filter;
    struct group *group; /* NULL for losses, and where the filter passes none */
    size_t field;
    size_t offset; /* of the field, or VARIABLE_SIZE if a text comes before it */
};

/* ---- Groups ---- */

static enum ringside_type find_asked_value(const struct question *question, const struct schema *schema,
                                           struct type_plan *plan)
{
    if (question->asked == ASKED_DURATION)
        return schema->role == ROLE_SPAN ? RINGSIDE_TYPE_I64 : 0;
    if (question->asked == ASKED_TID || question->asked == ASKED_PROCESS)
        return question->asked == ASKED_TID ? RINGSIDE_TYPE_U32 : RINGSIDE_TYPE_STR;
    for (; question->asked == ASKED_FIELD && plan->field < schema->field_count; plan->field++) {
        const struct ringside_field *field = &schema->fields[plan->field];
        if (strcmp(field->name, question->field) == 0)
            return field->type;
        bool is_fixed = plan->offset != VARIABLE_SIZE && !field_type_is_text(field->type);
        plan->offset = is_fixed ? plan->offset + field_type_size(field->type) : VARIABLE_SIZE;
    }
    return 0;
}

static struct group *group_for(struct summary *summary, const struct schema *schema, enum ringside_type type)
{
    char key[2 * RINGSIDE_MAX_NAME + 4] = {(char)type, (char)schema->role};
    size_t length = (size_t)(stpcpy(stpcpy(key + 2, schema->provider) + 1, schema->name) - key);
    struct group *group;
    HASH_FIND(hh, summary->groups, key, length, group);
    if (group)
        return group;
    group = allocate(sizeof *group + length);
    *group = (struct group){
        .schema = schema,
        .type = type,
        .distribution = {.type = type, .memory = &summary->memory},
        .top = {.type = type, .memory = &summary->memory},
    };
    memcpy(group->key, key, length);
    HASH_ADD(hh, summary->groups, key[0], length, group);
    summary->memory += sizeof *group + length;
    return group;
}

static const struct type_plan *make_plan(struct summary *summary, struct event_type *type)
{
    struct type_plan *plan = allocate_zeroed(sizeof *plan);
    bool is_loss = type->number == BUILTIN_LOST;
    plan->filter = filter_bind(is_loss ? NULL : summary->selection.filter, type);
    if (!is_loss && plan->filter.verdict != FILTER_NEVER)
        plan->group = group_for(summary, &type->schema, find_asked_value(&summary->question, &type->schema, plan));
    type_table_add(&summary->types, type, plan);
    summary->memory += sizeof *plan + 8 * sizeof(struct type_slot) + bound_filter_bytes(&plan->filter);
    return plan;
}

static void release_plan(void *plan)
{
    bound_filter_clear(&((struct type_plan *)plan)->filter);
    free(plan);
}

/* ---- The series ---- */

/* Times mostly rise, so a new bucket is nearly always the last. */
static struct bucket *find_bucket(struct summary *summary, int64_t time)
{
    int64_t start = MAX(time, 0) - MAX(time, 0) % summary->question.interval;
    size_t low = 0, high = summary->series.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an array with a count has items */
        if (summary->series.items[middle].start < start)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == summary->series.count || summary->series.items[low].start != start) {
        ARRAY_APPEND(&summary->series, (struct bucket){0});
        struct bucket *place = summary->series.items + low;
        memmove(place + 1, place, (summary->series.count - 1 - low) * sizeof *place);
        *place = (struct bucket){.start = start};
    }
    summary->last_bucket = low;
    return &summary->series.items[low];
}

/* NULL if no series was asked for. */
static inline struct bucket *bucket_of(struct summary *summary, int64_t time)
{
    if (!summary->question.interval)
        return NULL;
    struct bucket *last = summary->series.count ? &summary->series.items[summary->last_bucket] : NULL;
    return last && (uint64_t)time - (uint64_t)last->start < (uint64_t)summary->question.interval
               ? last
               : find_bucket(summary, time);
}

static inline void raise_max(struct bucket *bucket, const struct field_value *value)
{
    uint64_t rank = rank_of(value);
    struct field_value max = value_of_rank(bucket->max_type, bucket->max_rank);
    bool is_greater = likely(bucket->max_type == value->type)
                          ? rank > bucket->max_rank
                          : !bucket->max_type || field_value_widen(value) > field_value_widen(&max);
    if (is_greater) {
        bucket->max_type = value->type;
        bucket->max_rank = rank;
    }
}

/* ---- The pass ---- */

static inline bool read_value(const struct summary *summary, const struct type_plan *plan,
                              const struct log_record *record, struct field_value *value)
{
    const struct event_type *type = record->type;
    const uint8_t *payload = log_record_payload(record);
    value->type = plan->group->type;
    value->number = record->tid;
    switch (summary->question.asked) {
    case ASKED_FIELD:
        if (!log_record_has_fields(record))
            return false;
        for (size_t i = 0; plan->offset == VARIABLE_SIZE && i < plan->field; i++)
            payload_take(type->schema.fields[i].type, &payload);
        payload += plan->offset == VARIABLE_SIZE ? 0 : plan->offset;
        /* To copy the whole of a value that was just put together would stall the processor. */
        if (field_type_is_text(value->type))
            *value = payload_take(value->type, &payload);
        else
            value->number = payload_take(value->type, &payload).number;
        return true;
    case ASKED_DURATION:
        value->signed_number = record->has_context ? log_record_context(record)->duration : 0;
        return record->has_context;
    case ASKED_PROCESS:
        value->bytes = (const uint8_t *)type->origin->id.text;
        value->length = (uint32_t)strlen(type->origin->id.text);
        return true;
    default:
        return true;
    }
}

static inline void count_event(struct summary *summary, const struct type_plan *plan, const struct log_record *record,
                               struct bucket *bucket)
{
    struct group *group = plan->group;
    enum span_phase phase = record->has_context ? log_record_context(record)->span_phase : SPAN_NONE;
    group->count++;
    group->spans += phase >= SPAN_END;
    if (bucket)
        bucket->count++;
    /* An end stands for its whole span, which must not be counted twice. */
    struct field_value value;
    if (!group->type || phase == SPAN_BEGIN || !read_value(summary, plan, record, &value))
        return;
    group->values++;
    if (summary->question.top > 0)
        top_values_add(&group->top, &value);
    if (field_type_is_text(value.type) || (field_type_is_real(value.type) && isnan(value.real)))
        return;
    distribution_add(&group->distribution, &value);
    if (bucket)
        raise_max(bucket, &value);
}

static void count_loss(struct summary *summary, const struct log_record *record, struct bucket *bucket)
{
    summary->lost += log_record_loss_count(record);
    if (bucket)
        bucket->lost += log_record_loss_count(record);
}

static size_t count_records(struct summary *summary, const struct log_stretch *stretch)
{
    const struct event_type *last_type = NULL;
    const struct type_plan *plan = NULL;
    uint64_t records = 0, most = session_reader_records_left(&summary->reader);
    int64_t earliest = summary->from;
    size_t bytes = 0;
    for (; bytes < stretch->size && records < most; records++) {
        const struct log_record *record = (const void *)(stretch->bytes + bytes);
        __builtin_prefetch((const char *)record + LOG_PREFETCH_BYTES);
        bytes += log_record_length(record);
        if (!selection_spans_time(&summary->selection, record->time))
            continue;
        earliest = MIN(earliest, record->time);
        if (!plan || record->type != last_type) {
            plan = type_table_find(&summary->types, record->type);
            plan = plan ? plan : make_plan(summary, record->type);
            last_type = record->type;
        }
        struct filter_subject subject = filter_subject_of(record);
        if (!bound_filter_passes(&plan->filter, &subject))
            continue;
        if (likely(plan->group))
            count_event(summary, plan, record, bucket_of(summary, record->time));
        else
            count_loss(summary, record, bucket_of(summary, record->time));
    }
    summary->from = earliest;
    session_reader_advance(&summary->reader, records, bytes);
    return bytes;
}

/* What was overwritten before the time that is asked about is not missing from the answer. */
static void note_gap(struct summary *summary, const struct log_stretch *stretch)
{
    const struct log_record *next = (const void *)stretch->bytes;
    int64_t gone_before = stretch->size > 0                                  ? next->time
                          : summary->reader.cursor.seq <= summary->first_seq ? summary->first_held
                                                                             : INT64_MAX;
    summary->gap += gone_before < summary->selection.from ? 0 : stretch->gap;
}

static bool is_within_limits(const struct summary *summary, struct error *error)
{
    if (summary->series.count > LIMIT_SUMMARY_BUCKETS)
        return fail(error, ERROR_INVALID,
                    "interval: the series would have over %d buckets; use a longer one, or `from`",
                    LIMIT_SUMMARY_BUCKETS);
    if (summary->memory > LIMIT_SUMMARY_BYTES)
        return fail(error, ERROR_LIMIT, "the summary would take over %zu MiB; ask about fewer events with `filter`",
                    LIMIT_SUMMARY_BYTES / MIB);
    return summary->memory < MIB || memory_admit(MEMORY_REPLIES, 0, "this summary", error);
}

static void note_faults(struct summary *summary)
{
    WITH_STATE_LOCK;
    char *fault;
    for (size_t i = 0; (fault = session_describe_fault(summary->reader.session, i, &(bool){false})); i++) {
        warnings_add(&summary->warnings, "%s", fault);
        free(fault);
    }
}

enum summary_progress summary_step(struct summary *summary, struct buffer *json, struct error *error)
{
    for (size_t bytes = 0; bytes < STEP_BYTES;) {
        struct log_stretch stretch = session_reader_read(&summary->reader);
        if (stretch.gap > 0)
            note_gap(summary, &stretch);
        if (stretch.size > 0)
            bytes += count_records(summary, &stretch);
        if (!is_within_limits(summary, error))
            return SUMMARY_FAILED;
        if (stretch.gap == 0 && stretch.size == 0) {
            note_faults(summary);
            summary_write(json, summary);
            return SUMMARY_DONE;
        }
    }
    return SUMMARY_GOES_ON;
}

struct summary *summary_open(struct session *session, const struct selection *selection,
                             const struct question *question)
{
    struct summary *summary = allocate(sizeof *summary);
    *summary = (struct summary){.selection = *selection, .question = *question};
    struct reading reading = selection_reading(selection);
    session_reader_open(&summary->reader, session, &reading);

    struct session_extent extent = session_extent(session);
    int64_t end = MAX(session->phase == SESSION_STOPPED ? 0 : clock_wall_now(), extent.last_time);
    summary->first_held = extent.first_time;
    summary->first_seq = extent.first_seq;
    summary->last_seq = MAX(session->log.next_seq - 1, selection->after);
    summary->to = selection->to && (selection->to < end || session->phase == SESSION_STOPPED) ? selection->to : end;
    /* Without `from`, the pass lowers this to its first record. */
    summary->from = !selection->from ? INT64_MAX : MAX(selection->from, extent.first_seq > 1 ? extent.first_time : 0);
    session_advise_on_query(&summary->warnings, session, selection->filter,
                            question->asked == ASKED_FIELD ? question->field : NULL);
    return summary;
}

void summary_close(struct summary *summary)
{
    struct group *group = summary->groups;
    HASH_CLEAR(hh, summary->groups);
    for (struct group *next; group; group = next) {
        next = group->hh.next;
        distribution_clear(&group->distribution);
        top_values_clear(&group->top);
        free(group);
    }
    type_table_clear(&summary->types, release_plan);
    free(summary->series.items);
    warnings_clear(&summary->warnings);
    selection_clear(&summary->selection);
    session_reader_close(&summary->reader);
    free(summary);
}

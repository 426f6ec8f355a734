#include "server/exports/timeline.h"

#include "server/base/limits.h"
#include "server/exports/scene.h"
#include "server/exports/timeline_row.h"
#include "server/json/writer.h"

struct lane {
    const struct scene_thread *thread;
    box_row wide_spans; /* in no order, and each a single span */
    box_row narrow_spans;
    box_row events;
    box_row losses;
};

/* What is kept for one type of one process. */
struct kind {
    const struct event_type *type;
    uint32_t index; /* in the reply's `types`, where like types of several processes are one */
    box_row readings;
};

struct listed_type {
    UT_hash_handle hh;
    uint32_t index;
    char *json;
};

struct timeline {
    struct scene scene;
    int64_t from;
    int64_t to;
    int64_t pixel;
    size_t boxes;
    ARRAY_OF(struct lane) lanes; /* by their threads' numbers */
    struct type_table kinds;
    ARRAY_OF(struct kind *) counters;
    struct listed_type *types;
    uint64_t gap;
    uint64_t left_out;
    bool damaged;
    bool cut_short;
};

static uint32_t list_type(struct timeline *timeline, const struct scene_item *item)
{
    const struct schema *schema = &item->record->type->schema;
    AUTO_BUFFER json = {0};
    json_begin_object(&json, NULL);
    json_string(&json, "provider", shown_provider(item->record->type));
    json_string(&json, "event", shown_name(item->record->type));
    json_string(&json, "role", role_names[schema->role]);
    json_string(&json, "level", level_names[schema->level]);
    json_end_object(&json);
    struct listed_type *listed;
    HASH_FIND(hh, timeline->types, json.bytes, json.length, listed);
    if (!listed) {
        listed = allocate(sizeof *listed);
        *listed = (struct listed_type){.index = HASH_COUNT(timeline->types), .json = copy_string(buffer_text(&json))};
        HASH_ADD_KEYPTR(hh, timeline->types, listed->json, json.length, listed);
    }
    return listed->index;
}

static struct kind *kind_of(struct timeline *timeline, const struct scene_item *item)
{
    struct event_type *type = item->record->type;
    struct kind *kind = type_table_find(&timeline->kinds, type);
    if (!kind) {
        kind = allocate(sizeof *kind);
        *kind = (struct kind){.type = type, .index = list_type(timeline, item)};
        type_table_add(&timeline->kinds, type, kind);
    }
    return kind;
}

/* By what is in view, so that with pixels large enough no span is wide. */
static bool is_wide(const struct timeline *timeline, const struct box *box)
{
    return MIN(box->end, timeline->to - timeline->from) - MAX(box->start, 0) >= timeline->pixel;
}

static size_t merge_lane_again(const struct timeline *timeline, struct lane *lane)
{
    row_merge_again(&lane->narrow_spans, timeline->pixel);
    row_merge_again(&lane->events, timeline->pixel);
    row_merge_again(&lane->losses, timeline->pixel);
    size_t kept = 0;
    for (size_t i = 0; i < lane->wide_spans.count; i++) {
        const struct box *box = &lane->wide_spans.items[i];
        if (is_wide(timeline, box))
            lane->wide_spans.items[kept++] = *box;
        else
            row_merge(&lane->narrow_spans, box, timeline->pixel);
    }
    lane->wide_spans.count = kept;
    return kept + lane->narrow_spans.count + lane->events.count + lane->losses.count;
}

static void count_box(struct timeline *timeline, bool is_new)
{
    timeline->boxes += is_new;
    while (timeline->boxes > LIMIT_TIMELINE_BOXES && timeline->pixel <= timeline->to - timeline->from) {
        timeline->pixel = timeline->pixel > INT64_MAX / 2 ? INT64_MAX : 2 * timeline->pixel;
        timeline->boxes = 0;
        for (size_t i = 0; i < timeline->lanes.count; i++)
            timeline->boxes += merge_lane_again(timeline, &timeline->lanes.items[i]);
        for (size_t i = 0; i < timeline->counters.count; i++) {
            row_merge_again(&timeline->counters.items[i]->readings, timeline->pixel);
            timeline->boxes += timeline->counters.items[i]->readings.count;
        }
    }
}

/* ---- Painting ---- */

static struct box box_of(const struct timeline *timeline, const struct scene_item *item)
{
    int64_t start = item->start - timeline->from;
    return (struct box){.start = start,
                        .end = MAX(item->end - timeline->from, start),
                        .count = 1,
                        .member_start = start,
                        .seq = item->seq};
}

static void paint_thread(struct exporter *exporter, const struct scene_thread *thread)
{
    struct timeline *timeline = exporter->state;
    ARRAY_APPEND(&timeline->lanes, (struct lane){.thread = thread});
}

static void paint_span(struct exporter *exporter, const struct scene_item *item)
{
    struct timeline *timeline = exporter->state;
    struct lane *lane = &timeline->lanes.items[item->thread->number - 1];
    struct box box = box_of(timeline, item);
    box.type = kind_of(timeline, item)->index;
    box.weight = item->end - item->start;
    box.outcome = (uint8_t)item->outcome;
    bool wide = is_wide(timeline, &box);
    if (wide)
        ARRAY_APPEND(&lane->wide_spans, box);
    count_box(timeline, wide || row_merge(&lane->narrow_spans, &box, timeline->pixel));
}

/* The gravest event stands for its column, so that one error shows among a million others. */
static void paint_instant(struct exporter *exporter, const struct scene_item *item)
{
    struct timeline *timeline = exporter->state;
    struct lane *lane = &timeline->lanes.items[item->thread->number - 1];
    struct box box = box_of(timeline, item);
    bool lost = log_record_is_loss(item->record);
    if (lost)
        box.count = log_record_loss_count(item->record);
    else
        box.type = kind_of(timeline, item)->index;
    box.weight = -(int64_t)item->record->type->schema.level;
    count_box(timeline, row_merge(lost ? &lane->losses : &lane->events, &box, timeline->pixel));
}

static void paint_reading(struct exporter *exporter, const struct scene_item *item, const struct field_value *value)
{
    struct timeline *timeline = exporter->state;
    struct kind *kind = kind_of(timeline, item);
    struct box box = box_of(timeline, item);
    box.least = box.most = value_as_real(value);
    if (kind->readings.count == 0)
        ARRAY_APPEND(&timeline->counters, kind);
    count_box(timeline, row_merge(&kind->readings, &box, timeline->pixel));
}

static void paint_note(struct exporter *exporter, const struct export_note *note, int64_t time)
{
    (void)time;
    struct timeline *timeline = exporter->state;
    timeline->gap += note->kind == NOTE_GAP ? note->count : 0;
    timeline->left_out += note->kind == NOTE_LEFT_OUT ? note->count : 0;
    timeline->damaged |= note->kind == NOTE_DAMAGE;
    timeline->cut_short |= note->kind == NOTE_CUT_SHORT;
}

static const struct scene_painter painter = {
    .thread = paint_thread,
    .span = paint_span,
    .instant = paint_instant,
    .reading = paint_reading,
    .note = paint_note,
};

/* ---- The reply ---- */

/* As numbers however large, since they are for drawing. */
#define WRITE_TUPLE(json, ...) write_tuple(json, (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))

static void write_tuple(struct buffer *json, const int64_t *numbers, size_t count)
{
    json_begin_array(json, NULL);
    char *at = buffer_reserve(json, count * JSON_SCALAR_ROOM);
    for (size_t i = 0; i < count; i++) {
        at = value_put_integer(at, numbers[i]);
        *at++ = i + 1 < count ? ',' : ']';
    }
    buffer_end_at(json, at);
}

static void write_spans(struct buffer *json, const struct lane *lane)
{
    const box_row *wide = &lane->wide_spans, *narrow = &lane->narrow_spans;
    json_begin_array(json, "spans");
    for (size_t w = 0, n = 0; w < wide->count || n < narrow->count;) {
        bool takes_wide = n == narrow->count || (w < wide->count && wide->items[w].start <= narrow->items[n].start);
        const struct box *box = takes_wide ? &wide->items[w++] : &narrow->items[n++];
        WRITE_TUPLE(json, box->start, box->end - box->start, box->depth, box->type, (int64_t)box->count,
                    (int64_t)box->seq, box->outcome);
    }
    json_end_array(json);
}

static void write_lane(struct buffer *json, struct lane *lane)
{
    const struct thread_key *key = &lane->thread->key;
    if (lane->wide_spans.count + lane->narrow_spans.count + lane->events.count + lane->losses.count == 0)
        return;
    struct thread_name name = origin_thread_name(key->origin, (uint32_t)key->tid);
    json_begin_object(json, NULL);
    json_string(json, "process", key->origin->id.text);
    json_unsigned(json, "pid", key->origin->pid);
    json_unsigned(json, "tid", key->tid);
    json_string(json, "name", name.text[0] ? name.text : NULL);
    rows_stack(&lane->wide_spans, &lane->narrow_spans);
    write_spans(json, lane);
    json_begin_array(json, "events");
    for (size_t i = 0; i < lane->events.count; i++) {
        const struct box *box = &lane->events.items[i];
        WRITE_TUPLE(json, box->start, box->end - box->start, box->type, (int64_t)box->count, (int64_t)box->seq);
    }
    json_end_array(json);
    json_begin_array(json, "losses");
    for (size_t i = 0; i < lane->losses.count; i++)
        WRITE_TUPLE(json, lane->losses.items[i].start, (int64_t)lane->losses.items[i].count);
    json_end_array(json);
    json_end_object(json);
}

static void write_counter(struct buffer *json, const struct kind *kind)
{
    json_begin_object(json, NULL);
    json_string(json, "process", kind->type->origin->id.text);
    json_unsigned(json, "type", kind->index);
    json_begin_array(json, "points");
    for (size_t i = 0; i < kind->readings.count; i++) {
        const struct box *box = &kind->readings.items[i];
        json_begin_array(json, NULL);
        char *at = value_put_integer(buffer_reserve(json, 3 * (size_t)JSON_SCALAR_ROOM), box->start);
        at = json_put_double(json_put_literal(at, ","), box->least);
        buffer_end_at(json, json_put_literal(json_put_double(json_put_literal(at, ","), box->most), "]"));
    }
    json_end_array(json);
    json_end_object(json);
}

static int by_process_and_tid(const void *one, const void *other)
{
    const struct scene_thread *a = ((const struct lane *)one)->thread, *b = ((const struct lane *)other)->thread;
    if (a->process != b->process)
        return a->process->number < b->process->number ? -1 : 1;
    return (a->key.tid > b->key.tid) - (a->key.tid < b->key.tid);
}

static void write_timeline(struct exporter *exporter)
{
    struct timeline *timeline = exporter->state;
    struct buffer *json = exporter->out;
    scene_finish(exporter);
    if (timeline->lanes.count > 0)
        qsort(timeline->lanes.items, timeline->lanes.count, sizeof *timeline->lanes.items, by_process_and_tid);
    json_begin_object(json, NULL);
    json_time(json, "from", timeline->from);
    json_time(json, "to", timeline->to);
    json_unsigned(json, "pixel_ns", (uint64_t)timeline->pixel);
    json_begin_array(json, "threads");
    for (size_t i = 0; i < timeline->lanes.count; i++)
        write_lane(json, &timeline->lanes.items[i]);
    json_end_array(json);
    json_begin_array(json, "counters");
    for (size_t i = 0; i < timeline->counters.count; i++)
        write_counter(json, timeline->counters.items[i]);
    json_end_array(json);
    json_begin_array(json, "types");
    for (const struct listed_type *listed = timeline->types; listed; listed = listed->hh.next)
        json_raw(json, NULL, listed->json);
    json_end_array(json);
    json_unsigned(json, "gap", timeline->gap);
    json_unsigned(json, "left_out_events", timeline->left_out);
    json_boolean(json, "damaged", timeline->damaged);
    json_boolean(json, "cut_short", timeline->cut_short);
    buffer_append_text(json, "}\n");
}

static void open_timeline(struct exporter *exporter)
{
    struct timeline *timeline = exporter->state = allocate_zeroed(sizeof *timeline);
    const struct selection *selection = &exporter->selection;
    timeline->scene.painter = &painter;
    timeline->from = MAX(selection->from ? selection->from : exporter->first_time, 1);
    timeline->to = MAX(selection->to ? selection->to : exporter->last_time, timeline->from);
    timeline->pixel = (timeline->to - timeline->from) / exporter->options.width + 1;
}

static void free_kind(void *kind)
{
    free(((struct kind *)kind)->readings.items);
    free(kind);
}

static void close_timeline(struct exporter *exporter)
{
    struct timeline *timeline = exporter->state;
    for (size_t i = 0; i < timeline->lanes.count; i++) {
        const struct lane *lane = &timeline->lanes.items[i];
        free(lane->wide_spans.items);
        free(lane->narrow_spans.items);
        free(lane->events.items);
        free(lane->losses.items);
    }
    for (const struct listed_type *listed = timeline->types; listed; listed = listed->hh.next)
        free(listed->json);
    HASH_FREE_ALL(timeline->types);
    free(timeline->lanes.items);
    free(timeline->counters.items);
    type_table_clear(&timeline->kinds, free_kind);
    scene_clear(&timeline->scene);
    free(timeline);
}

const struct export_format timeline_format = {
    .name = "timeline",
    .media_type = "application/json",
    .pairs_spans = true,
    .open = open_timeline,
    .close = close_timeline,
    .records = scene_take_records,
    .note = scene_take_note,
    .end = write_timeline,
};

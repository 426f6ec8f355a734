#include "server/exports/scene.h"

#include <math.h>

#include "server/base/limits.h"

/* Linux has no pid or tid as large. */
#define PID_STRIDE (UINT32_C(1) << 22)

struct pid_use {
    UT_hash_handle hh;
    uint32_t pid;
    uint32_t processes;
};

struct activity {
    UT_hash_handle hh;
    uint8_t id[ACTIVITY_BYTES];
    struct scene_entry entry;
};

/* ---- Threads ---- */

static uint32_t unique_pid(struct scene *scene, uint32_t pid)
{
    struct pid_use *use;
    HASH_FIND(hh, scene->pids, &pid, sizeof pid, use);
    if (!use) {
        use = allocate_zeroed(sizeof *use);
        use->pid = pid;
        HASH_ADD(hh, scene->pids, pid, sizeof pid, use);
    }
    return (pid + use->processes++ * PID_STRIDE) & INT32_MAX;
}

static struct scene_thread *find_thread(const struct scene *scene, struct thread_key key)
{
    struct scene_thread *thread;
    HASH_FIND(hh, scene->threads, &key, sizeof key, thread);
    return thread;
}

static struct scene_thread *add_thread(struct scene *scene, struct thread_key key, struct scene_thread *process)
{
    struct scene_thread *thread = allocate_zeroed(sizeof *thread);
    thread->key = (struct thread_key){origin_hold(key.origin), key.tid};
    thread->process = process ? process : thread;
    thread->shown_pid = process ? process->shown_pid : unique_pid(scene, key.origin->pid);
    thread->shown_tid = process ? ((uint32_t)key.tid + thread->shown_pid - key.origin->pid) & INT32_MAX : 0;
    HASH_ADD(hh, scene->threads, key, sizeof key, thread);
    return thread;
}

static struct scene_thread *thread_of(struct scene *scene, struct origin *origin, uint32_t tid)
{
    struct scene_thread *thread = scene->last_thread;
    if (thread && thread->key.origin == origin && thread->key.tid == tid)
        return thread;
    thread = find_thread(scene, (struct thread_key){origin, tid});
    if (!thread) {
        struct scene_thread *process = find_thread(scene, (struct thread_key){origin, 0});
        process = process ? process : add_thread(scene, (struct thread_key){origin, 0}, NULL);
        bool has_own = tid != 0 && HASH_COUNT(scene->threads) < LIMIT_EXPORT_THREADS;
        thread = has_own ? add_thread(scene, (struct thread_key){origin, tid}, process) : process;
    }
    return scene->last_thread = thread;
}

static struct scene_thread *painted(struct exporter *exporter, struct scene_thread *thread)
{
    struct scene *scene = exporter->state;
    struct scene_thread *both[] = {thread->process, thread};
    for (size_t i = 0; thread->number == 0 && i < COUNT_OF(both); i++) {
        if (both[i]->number == 0) {
            both[i]->number = ++scene->painted_threads;
            scene->painter->thread(exporter, both[i]);
        }
    }
    return thread;
}

/* ---- Activities ---- */

static void anchor(struct exporter *exporter, struct scene_entry *entry)
{
    const struct scene *scene = exporter->state;
    if (!entry->anchored && scene->painter->anchor)
        scene->painter->anchor(exporter, entry);
    entry->anchored = true;
}

/* For a selected instant or begin. Returns whether its activity enters the thread there. */
static bool follow_activity(struct exporter *exporter, struct scene_thread *thread, const struct log_record *record)
{
    struct scene *scene = exporter->state;
    const uint8_t *id = record_activity(record);
    if (!id || thread->key.tid == 0)
        return false;
    struct activity *activity;
    HASH_FIND(hh, scene->activities, id, ACTIVITY_BYTES, activity);
    if (activity && activity->entry.thread == thread)
        return false;
    struct scene_entry entry = {painted(exporter, thread), MAX(record->time, 0), record->type,
                                record_span_phase(record) == SPAN_BEGIN};
    if (activity && scene->painter->arrow) {
        /* Records of different threads are not quite in the order of their times. */
        bool forward = activity->entry.time <= entry.time;
        anchor(exporter, &activity->entry);
        anchor(exporter, &entry);
        scene->painter->arrow(exporter, forward ? &activity->entry : &entry, forward ? &entry : &activity->entry);
    }
    if (!activity && HASH_COUNT(scene->activities) == LIMIT_EXPORT_ACTIVITIES)
        activity = scene->activities;
    if (activity) {
        HASH_DELETE(hh, scene->activities, activity);
        event_type_release(activity->entry.type);
    } else {
        activity = allocate(sizeof *activity);
    }
    event_type_hold(entry.type);
    activity->entry = entry;
    memcpy(activity->id, id, ACTIVITY_BYTES);
    HASH_ADD(hh, scene->activities, id, ACTIVITY_BYTES, activity);
    return true;
}

/* ---- Spans ---- */

static struct scene_thread *thread_of_record(struct scene *scene, const struct log_record *record)
{
    return thread_of(scene, record->type->origin, record->tid);
}

/* Paints it if it is selected. `open` may be NULL, and is forgotten. */
static void close_span(struct exporter *exporter, struct scene_item *item, struct open_span *open)
{
    struct scene *scene = exporter->state;
    struct selection *selection = &exporter->selection;
    struct scene_thread *thread = thread_of_record(scene, open ? &open->begin : item->record);
    if (open)
        LIST_REMOVE(open, link);
    item->enters_activity = open && open->enters_activity;
    if ((!selection->to || item->start <= selection->to) && item->end >= selection->from &&
        selection_filter_passes(selection, item->record)) {
        const struct open_span *newest = LIST_FIRST(&thread->open);
        item->thread = painted(exporter, thread);
        item->nests = thread->key.tid != 0 && thread->key.tid == item->record->tid &&
                      nesting_accept(&thread->filled, item->start, item->end, newest ? newest->begin.time : INT64_MIN);
        scene->painter->span(exporter, item);
    }
    if (!open)
        return;
    if (item->enters_activity && !item->nests)
        anchor(exporter, &(struct scene_entry){thread, MAX(open->begin.time, 0), open->begin.type, false});
    open_spans_remove(&scene->open, open);
}

static void end_span(struct exporter *exporter, const struct log_record *record, uint64_t seq)
{
    struct scene *scene = exporter->state;
    struct open_span *open = open_spans_find(&scene->open, record->type->origin, log_record_context(record)->span);
    struct scene_item item = {
        .record = record,
        .seq = seq,
        .start = span_start(open, record),
        .end = MAX(record->time, 0),
        .outcome = record_span_phase(record) == SPAN_END ? SPAN_WHOLE : SPAN_BEGIN_UNSEEN,
    };
    close_span(exporter, &item, open);
}

static void leave_unfinished(struct exporter *exporter, struct open_span *open)
{
    const struct scene *scene = exporter->state;
    struct scene_item item = {
        .record = &open->begin,
        .seq = open->seq,
        .start = MAX(open->begin.time, 0),
        .end = scene->latest,
        .outcome = SPAN_UNFINISHED,
    };
    close_span(exporter, &item, open);
}

/* Its end may yet come and be painted, so the begin becomes an instant. */
static void forget_span(struct exporter *exporter, struct open_span *open)
{
    struct scene *scene = exporter->state;
    struct scene_item item = {.record = &open->begin, .seq = open->seq, .start = MAX(open->begin.time, 0)};
    item.enters_activity = open->enters_activity;
    if (selection_takes(&exporter->selection, &open->begin)) {
        item.thread = painted(exporter, thread_of_record(scene, &open->begin));
        scene->painter->instant(exporter, &item);
    }
    if (item.enters_activity)
        anchor(exporter, &(struct scene_entry){item.thread, item.start, open->begin.type, false});
    LIST_REMOVE(open, link);
    open_spans_remove(&scene->open, open);
}

static void begin_span(struct exporter *exporter, const struct log_record *record, uint64_t seq)
{
    struct scene *scene = exporter->state;
    struct open_span *open = open_spans_find(&scene->open, record->type->origin, log_record_context(record)->span);
    if (open)
        forget_span(exporter, open);
    struct scene_thread *thread = thread_of_record(scene, record);
    open = open_spans_add(&scene->open, record, seq);
    LIST_INSERT_HEAD(&thread->open, open, link);
    open->enters_activity = selection_takes(&exporter->selection, record) && follow_activity(exporter, thread, record);
    while (open_spans_are_too_many(&scene->open))
        forget_span(exporter, scene->open.oldest);
}

/* ---- Records ---- */

static bool find_reading(const struct log_record *record, struct field_value *value)
{
    const struct schema *schema = &record->type->schema;
    if ((schema->role != ROLE_COUNTER && schema->role != ROLE_GAUGE) || schema->field_count != 1 ||
        !log_record_has_fields(record))
        return false;
    *value = payload_field(schema, log_record_payload(record), 0);
    return !value_has_bytes(value) && value->type != RINGSIDE_TYPE_BOOL && value->type != RINGSIDE_TYPE_PTR &&
           isfinite(value_as_real(value));
}

static void take_instant(struct exporter *exporter, const struct log_record *record, uint64_t seq)
{
    struct scene *scene = exporter->state;
    struct field_value value;
    bool is_reading = find_reading(record, &value);
    struct scene_thread *thread = thread_of(scene, record->type->origin, is_reading ? 0 : record->tid);
    struct scene_item item = {.thread = painted(exporter, thread), .record = record, .seq = seq};
    item.start = item.end = MAX(record->time, 0);
    if (is_reading) {
        scene->painter->reading(exporter, &item, &value);
        return;
    }
    item.enters_activity = record->has_context && follow_activity(exporter, thread, record);
    scene->painter->instant(exporter, &item);
}

static int64_t time_for_note(const struct exporter *exporter)
{
    const struct scene *scene = exporter->state;
    return MAX(scene->latest ? scene->latest : exporter->last_time, 0);
}

static void paint_gap(struct exporter *exporter)
{
    struct scene *scene = exporter->state;
    char text[GAP_TEXT_BYTES];
    struct export_note note = export_note_of_gap(scene->gap, text);
    if (scene->gap > 0)
        scene->painter->note(exporter, &note, time_for_note(exporter));
    scene->gap = 0;
}

void scene_take_records(struct exporter *exporter, const struct log_stretch *records, uint64_t seq)
{
    struct scene *scene = exporter->state;
    FOR_EACH_RECORD (record, records) {
        scene->latest = MAX(scene->latest, record->time);
        if (unlikely(scene->gap > 0))
            paint_gap(exporter);
        enum span_phase phase = record_span_phase(record);
        if (phase == SPAN_BEGIN)
            begin_span(exporter, record, seq);
        else if (phase != SPAN_NONE)
            end_span(exporter, record, seq);
        else if (selection_takes(&exporter->selection, record))
            take_instant(exporter, record, seq);
        seq++;
    }
}

void scene_take_note(struct exporter *exporter, const struct export_note *note)
{
    struct scene *scene = exporter->state;
    if (note->kind == NOTE_GAP)
        scene->gap += note->count;
    else
        scene->painter->note(exporter, note, time_for_note(exporter));
}

void scene_finish(struct exporter *exporter)
{
    struct scene *scene = exporter->state;
    paint_gap(exporter);
    /* The newest first, as if they all ended now, so that they nest. */
    while (scene->open.oldest)
        leave_unfinished(exporter, open_spans_newest(&scene->open));
}

void scene_clear(struct scene *scene)
{
    open_spans_clear(&scene->open);
    for (struct scene_thread *thread = scene->threads; thread; thread = thread->hh.next) {
        origin_release(thread->key.origin);
        free(thread->filled.items);
    }
    for (struct activity *activity = scene->activities; activity; activity = activity->hh.next)
        event_type_release(activity->entry.type);
    HASH_FREE_ALL(scene->threads);
    HASH_FREE_ALL(scene->pids);
    HASH_FREE_ALL(scene->activities);
}

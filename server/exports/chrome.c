/* The format `chrome`: the JSON of Chrome's trace events, which Perfetto, DevTools and speedscope open. */
#include "server/exports/formats.h"
#include "server/exports/scene.h"
#include "server/json/writer.h"

#define HOUR (3600 * SECOND)
#define DAY (24 * HOUR)

struct chrome {
    struct scene scene;
    int64_t epoch; /* times count from here: a double holds no nanoseconds of a time since 1970 */
    uint64_t last_id;
    int64_t unfinished; /* spans painted so far */
    bool has_events;
};

static void write_microseconds(struct buffer *out, const char *key, int64_t nanoseconds)
{
    char text[2 * JSON_SCALAR_ROOM];
    char *point = value_put_integer(text, nanoseconds / 1000);
    *value_put_integer(point, 1000 + nanoseconds % 1000) = '\0';
    *point = '.';
    json_raw(out, key, text);
}

static int64_t since_epoch(const struct exporter *exporter, int64_t time)
{
    return MAX(time - ((const struct chrome *)exporter->state)->epoch, 0);
}

/* Leaves the event's object open. `thread` may be NULL. */
static struct buffer *begin_event(struct exporter *exporter, const char *phase, const char *category, const char *name,
                                  const struct scene_thread *thread, int64_t time)
{
    struct chrome *chrome = exporter->state;
    struct buffer *out = exporter->out;
    buffer_append_text(out, chrome->has_events ? ",\n{" : "\n{");
    chrome->has_events = true;
    json_string(out, "ph", phase);
    json_string(out, "cat", category);
    json_string(out, "name", name);
    json_unsigned(out, "pid", thread ? thread->shown_pid : 0);
    json_unsigned(out, "tid", thread ? thread->shown_tid : 0);
    write_microseconds(out, "ts", since_epoch(exporter, time));
    return out;
}

static struct buffer *begin_item(struct exporter *exporter, const char *phase, const struct scene_item *item,
                                 int64_t time)
{
    return begin_event(exporter, phase, shown_provider(item->record->type), shown_name(item->record->type),
                       item->thread, time);
}

static void end_event(struct buffer *out, const struct attributes *arguments)
{
    if (arguments) {
        json_raw(out, "args", "");
        attributes_write_json(out, arguments);
    }
    json_end_object(out);
}

static void write_metadata(struct exporter *exporter, const struct scene_thread *thread, const char *kind,
                           const char *key, const char *text)
{
    AUTO_ATTRIBUTES arguments;
    attributes_init(&arguments, NULL);
    attributes_add_text(&arguments, key, text);
    end_event(begin_event(exporter, "M", "__metadata", kind, thread, 0), &arguments);
}

static void paint_thread(struct exporter *exporter, const struct scene_thread *thread)
{
    struct origin *origin = thread->key.origin;
    if (thread == thread->process) {
        AUTO_FREE char *label = format_string("%s with pid %u", origin->id.text, origin->pid);
        write_metadata(exporter, thread, "process_name", "name", origin->name);
        write_metadata(exporter, thread, "process_labels", "labels", label);
        return;
    }
    struct thread_name name = origin_thread_name(origin, (uint32_t)thread->key.tid);
    if (name.text[0])
        write_metadata(exporter, thread, "thread_name", "name", name.text);
}

static void write_id(struct buffer *out, uint64_t id)
{
    json_address(out, "id", id);
}

static void paint_span(struct exporter *exporter, const struct scene_item *item)
{
    struct chrome *chrome = exporter->state;
    AUTO_ATTRIBUTES arguments;
    scene_item_attributes(item, &arguments);
    if (item->start < chrome->epoch)
        attributes_add_number(&arguments, "ringside.duration_ns", (uint64_t)(item->end - item->start));
    struct buffer *out = begin_item(exporter, item->nests ? "X" : "b", item, item->start);
    if (item->nests) {
        /*
         * Unfinished spans all end together, the innermost first. Readers add `ts` and `dur` as doubles, and drop a
         * span that then passes its parent's end, so each is a nanosecond longer than the last.
         */
        int64_t end = item->end + (item->outcome == SPAN_UNFINISHED ? ++chrome->unfinished : 0);
        write_microseconds(out, "dur", since_epoch(exporter, end) - since_epoch(exporter, item->start));
        end_event(out, &arguments);
        return;
    }
    write_id(out, ++chrome->last_id);
    end_event(out, &arguments);
    write_id(begin_item(exporter, "e", item, item->end), chrome->last_id);
    end_event(out, NULL);
}

static void paint_instant(struct exporter *exporter, const struct scene_item *item)
{
    AUTO_ATTRIBUTES arguments;
    scene_item_attributes(item, &arguments);
    json_string(begin_item(exporter, "i", item, item->start), "s", item->thread->key.tid ? "t" : "p");
    end_event(exporter->out, &arguments);
}

/* A counter is known by its name alone, and its value must be a number however large. */
static void paint_reading(struct exporter *exporter, const struct scene_item *item, const struct field_value *value)
{
    AUTO_FREE char *name = format_string("%s:%s", shown_provider(item->record->type), shown_name(item->record->type));
    struct buffer *out =
        begin_event(exporter, "C", shown_provider(item->record->type), name, item->thread, item->start);
    json_raw(out, "args", "{\"value\":");
    buffer_end_at(out, json_put_literal(value_put_bare(buffer_reserve(out, JSON_SCALAR_ROOM), value), "}}"));
}

static void paint_note(struct exporter *exporter, const struct export_note *note, int64_t time)
{
    AUTO_ATTRIBUTES arguments;
    attributes_of_note(&arguments, note);
    json_string(begin_event(exporter, "i", OWN_PROVIDER, export_note_names[note->kind], NULL, time), "s", "g");
    end_event(exporter->out, &arguments);
}

/* It lasts one nanosecond, and so cannot cross another slice. */
static void paint_anchor(struct exporter *exporter, const struct scene_entry *entry)
{
    struct buffer *out =
        begin_event(exporter, "X", shown_provider(entry->type), "activity", entry->thread, entry->time);
    write_microseconds(out, "dur", 1);
    end_event(out, NULL);
}

/* Perfetto wants both ends to have one category, and DevTools wants the slice at each end to have it too. */
static void paint_arrow(struct exporter *exporter, const struct scene_entry *from, const struct scene_entry *to)
{
    struct chrome *chrome = exporter->state;
    const char *category = shown_provider(from->type);
    if (strcmp(category, shown_provider(to->type)) != 0)
        paint_anchor(exporter, &(struct scene_entry){to->thread, to->time, from->type, false});
    write_id(begin_event(exporter, "s", category, "activity", from->thread, from->time), ++chrome->last_id);
    end_event(exporter->out, NULL);
    write_id(begin_event(exporter, "f", category, "activity", to->thread, to->time), chrome->last_id);
    json_string(exporter->out, "bp", "e");
    end_event(exporter->out, NULL);
}

static const struct scene_painter painter = {
    paint_thread, paint_span, paint_instant, paint_reading, paint_note, paint_anchor, paint_arrow,
};

/* The epoch is a midnight, so that viewers show the time of day, and leaves room for spans that began earlier. */
static void open_chrome(struct exporter *exporter)
{
    struct chrome *chrome = exporter->state = allocate_zeroed(sizeof *chrome);
    chrome->scene.painter = &painter;
    chrome->epoch = (MAX(exporter->first_time, DAY + HOUR) - HOUR) / DAY * DAY;
}

static void close_chrome(struct exporter *exporter)
{
    scene_clear(exporter->state);
    free(exporter->state);
}

static void write_head(struct exporter *exporter)
{
    const struct chrome *chrome = exporter->state;
    struct buffer *out = exporter->out;
    buffer_append_text(out, "{\"displayTimeUnit\":\"ns\",\"otherData\":{");
    json_time(out, "epoch", chrome->epoch);
    buffer_append_text(out, "},\"traceEvents\":[");
}

static void write_tail(struct exporter *exporter)
{
    scene_finish(exporter);
    buffer_append_text(exporter->out, "\n]}\n");
}

const struct export_format chrome_format = {
    .name = "chrome",
    .media_type = "application/json",
    .extension = "json",
    .pairs_spans = true,
    .open = open_chrome,
    .close = close_chrome,
    .begin = write_head,
    .records = scene_take_records,
    .note = scene_take_note,
    .end = write_tail,
};

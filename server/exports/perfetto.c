/* The format `perfetto`: a Trace of track events, as Perfetto's perfetto_trace.proto defines it. */
#include "server/base/protobuf.h"
#include "server/exports/formats.h"
#include "server/exports/scene.h"

/* Field numbers, by message. */
enum {
    TRACE_PACKET = 1
};
enum {
    PACKET_CLOCK_SNAPSHOT = 6,
    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE_ID = 10,
    PACKET_TRACK_EVENT = 11,
    PACKET_SEQUENCE_FLAGS = 13,
    PACKET_TRACK_DESCRIPTOR = 60
};
enum {
    SNAPSHOT_CLOCKS = 1,
    CLOCK_ID = 1,
    CLOCK_TIMESTAMP = 2
};
enum {
    TRACK_UUID = 1,
    TRACK_NAME = 2,
    TRACK_PROCESS = 3,
    TRACK_THREAD = 4,
    TRACK_PARENT_UUID = 5,
    TRACK_COUNTER = 8
};
enum {
    PROCESS_PID = 1,
    PROCESS_NAME = 6,
    PROCESS_LABELS = 8
};
enum {
    THREAD_PID = 1,
    THREAD_TID = 2,
    THREAD_NAME = 5
};
enum {
    EVENT_ANNOTATIONS = 4,
    EVENT_TYPE = 9,
    EVENT_TRACK_UUID = 11,
    EVENT_CATEGORIES = 22,
    EVENT_NAME = 23,
    EVENT_COUNTER_VALUE = 30,
    EVENT_DOUBLE_COUNTER_VALUE = 44,
    EVENT_FLOW_IDS = 47
};
enum {
    ANNOTATION_BOOL = 2,
    ANNOTATION_UINT = 3,
    ANNOTATION_INT = 4,
    ANNOTATION_DOUBLE = 5,
    ANNOTATION_STRING = 6,
    ANNOTATION_POINTER = 7,
    ANNOTATION_NAME = 10
};

/* Values of enumerations. */
enum event_kind {
    SLICE_BEGIN = 1,
    SLICE_END,
    INSTANT,
    COUNTER
};
enum {
    REALTIME = 1,
    BOOTTIME = 6
};
enum {
    STATE_CLEARED = 1
};

/* A thread's track is its number. Those from here on are for the rest. */
#define NOTES_TRACK (UINT64_C(1) << 32)

/* Past these, each span that does not nest gets a new track. Perfetto shows tracks of one name as one. */
#define REUSED_LANES 32

/* The tracks of one type: one for its readings, or those for its spans that do not nest. */
struct tracks {
    uint64_t counter;
    struct {
        uint64_t uuid;
        int64_t busy_until;
    } lanes[REUSED_LANES];
};

struct perfetto {
    struct scene scene;
    struct type_table tracks;
    uint64_t last_track;
    bool has_notes;
};

/* Where the packet and the message in it begin. */
struct packet {
    size_t outer;
    size_t inner;
};

static struct packet begin_packet(struct buffer *out, unsigned field, const int64_t *time)
{
    size_t outer = protobuf_begin(out, TRACE_PACKET);
    if (time)
        protobuf_varint(out, PACKET_TIMESTAMP, (uint64_t)*time);
    protobuf_varint(out, PACKET_SEQUENCE_ID, 1);
    return (struct packet){outer, protobuf_begin(out, field)};
}

static void end_packet(struct buffer *out, struct packet packet)
{
    protobuf_end(out, packet.inner);
    protobuf_end(out, packet.outer);
}

static struct packet begin_track(struct buffer *out, uint64_t uuid, uint64_t parent, const char *name)
{
    struct packet packet = begin_packet(out, PACKET_TRACK_DESCRIPTOR, NULL);
    protobuf_varint(out, TRACK_UUID, uuid);
    if (parent)
        protobuf_varint(out, TRACK_PARENT_UUID, parent);
    if (name)
        protobuf_string(out, TRACK_NAME, name);
    return packet;
}

static struct packet begin_event(struct buffer *out, enum event_kind kind, uint64_t track, int64_t time)
{
    struct packet packet = begin_packet(out, PACKET_TRACK_EVENT, &time);
    protobuf_varint(out, EVENT_TYPE, kind);
    protobuf_varint(out, EVENT_TRACK_UUID, track);
    return packet;
}

static void write_value(struct buffer *out, const struct field_value *value)
{
    if (value_has_bytes(value) && !value->bytes) {
        protobuf_varint(out, ANNOTATION_POINTER, 0);
    } else if (value->type == RINGSIDE_TYPE_STR) {
        protobuf_text(out, ANNOTATION_STRING, value->bytes, value->length);
    } else if (value->type == RINGSIDE_TYPE_BYTES) {
        size_t start = protobuf_begin(out, ANNOTATION_STRING);
        buffer_end_at(out, value_put_bare(buffer_reserve(out, value_room(value)), value));
        protobuf_end(out, start);
    } else if (value_is_real(value)) {
        protobuf_double(out, ANNOTATION_DOUBLE, value->real);
    } else {
        unsigned field = value->type == RINGSIDE_TYPE_BOOL  ? ANNOTATION_BOOL
                         : value->type == RINGSIDE_TYPE_PTR ? ANNOTATION_POINTER
                         : value_is_signed(value)           ? ANNOTATION_INT
                                                            : ANNOTATION_UINT;
        protobuf_varint(out, field, value->number);
    }
}

static void write_labels(struct buffer *out, const char *category, const char *name,
                         const struct attributes *attributes)
{
    protobuf_string(out, EVENT_CATEGORIES, category);
    protobuf_string(out, EVENT_NAME, name);
    for (size_t i = 0; i < attributes->count; i++) {
        size_t start = protobuf_begin(out, EVENT_ANNOTATIONS);
        protobuf_string(out, ANNOTATION_NAME, attributes->items[i].name);
        write_value(out, &attributes->items[i].value);
        protobuf_end(out, start);
    }
}

/* Perfetto joins the slices that have one id, in the order of their times. */
static uint64_t flow_id(const uint8_t *activity)
{
    uint64_t halves[2];
    memcpy(halves, activity, sizeof halves);
    return halves[0] * UINT64_C(0x9e3779b97f4a7c15) ^ halves[1];
}

static void write_item(struct buffer *out, enum event_kind kind, uint64_t track, const struct scene_item *item)
{
    AUTO_ATTRIBUTES attributes;
    scene_item_attributes(item, &attributes);
    struct packet packet = begin_event(out, kind, track, item->start);
    write_labels(out, shown_provider(item->record->type), shown_name(item->record->type), &attributes);
    if (item->enters_activity && record_activity(item->record))
        protobuf_fixed64(out, EVENT_FLOW_IDS, flow_id(record_activity(item->record)));
    end_packet(out, packet);
}

static void paint_thread(struct exporter *exporter, const struct scene_thread *thread)
{
    struct buffer *out = exporter->out;
    struct origin *origin = thread->key.origin;
    bool is_process = thread == thread->process;
    struct packet packet = begin_track(out, thread->number, is_process ? 0 : thread->process->number, NULL);
    size_t start = protobuf_begin(out, is_process ? TRACK_PROCESS : TRACK_THREAD);
    if (is_process) {
        AUTO_FREE char *label = format_string("%s with pid %u", origin->id.text, origin->pid);
        protobuf_varint(out, PROCESS_PID, thread->shown_pid);
        protobuf_string(out, PROCESS_NAME, origin->name);
        protobuf_string(out, PROCESS_LABELS, label);
    } else {
        struct thread_name name = origin_thread_name(origin, (uint32_t)thread->key.tid);
        protobuf_varint(out, THREAD_PID, thread->shown_pid);
        protobuf_varint(out, THREAD_TID, thread->shown_tid);
        if (name.text[0])
            protobuf_string(out, THREAD_NAME, name.text);
    }
    protobuf_end(out, start);
    end_packet(out, packet);
}

static struct tracks *tracks_of(struct perfetto *perfetto, struct event_type *type)
{
    struct tracks *tracks = type_table_find(&perfetto->tracks, type);
    if (!tracks)
        type_table_add(&perfetto->tracks, type, tracks = allocate_zeroed(sizeof *tracks));
    return tracks;
}

static uint64_t add_track(struct exporter *exporter, const struct scene_item *item, bool for_readings)
{
    struct perfetto *perfetto = exporter->state;
    AUTO_FREE char *name = format_string("%s:%s", shown_provider(item->record->type), shown_name(item->record->type));
    struct packet packet = begin_track(exporter->out, ++perfetto->last_track, item->thread->process->number, name);
    if (for_readings)
        protobuf_bytes(exporter->out, TRACK_COUNTER, NULL, 0);
    end_packet(exporter->out, packet);
    return perfetto->last_track;
}

static uint64_t find_lane(struct exporter *exporter, const struct scene_item *item)
{
    struct tracks *tracks = tracks_of(exporter->state, item->record->type);
    for (size_t i = 0; i < REUSED_LANES; i++) {
        if (tracks->lanes[i].busy_until > item->start)
            continue;
        if (!tracks->lanes[i].uuid)
            tracks->lanes[i].uuid = add_track(exporter, item, false);
        tracks->lanes[i].busy_until = item->end;
        return tracks->lanes[i].uuid;
    }
    return add_track(exporter, item, false);
}

/* Both packets go out together, after those of its children. Perfetto sorts them by time. */
static void paint_span(struct exporter *exporter, const struct scene_item *item)
{
    uint64_t track = item->nests ? item->thread->number : find_lane(exporter, item);
    write_item(exporter->out, SLICE_BEGIN, track, item);
    end_packet(exporter->out, begin_event(exporter->out, SLICE_END, track, item->end));
}

static void paint_instant(struct exporter *exporter, const struct scene_item *item)
{
    write_item(exporter->out, INSTANT, item->thread->number, item);
}

static void paint_reading(struct exporter *exporter, const struct scene_item *item, const struct field_value *value)
{
    struct tracks *tracks = tracks_of(exporter->state, item->record->type);
    if (!tracks->counter)
        tracks->counter = add_track(exporter, item, true);
    struct packet packet = begin_event(exporter->out, COUNTER, tracks->counter, item->start);
    if (value_is_real(value) || (!value_is_signed(value) && value->number > INT64_MAX))
        protobuf_double(exporter->out, EVENT_DOUBLE_COUNTER_VALUE, value_as_real(value));
    else
        protobuf_varint(exporter->out, EVENT_COUNTER_VALUE, value->number);
    end_packet(exporter->out, packet);
}

static void paint_note(struct exporter *exporter, const struct export_note *note, int64_t time)
{
    struct perfetto *perfetto = exporter->state;
    struct buffer *out = exporter->out;
    if (!perfetto->has_notes)
        end_packet(out, begin_track(out, NOTES_TRACK, 0, "Missing records"));
    perfetto->has_notes = true;
    AUTO_ATTRIBUTES attributes;
    attributes_of_note(&attributes, note);
    struct packet packet = begin_event(out, INSTANT, NOTES_TRACK, time);
    write_labels(out, OWN_PROVIDER, export_note_names[note->kind], &attributes);
    end_packet(out, packet);
}

static const struct scene_painter painter = {
    .thread = paint_thread,
    .span = paint_span,
    .instant = paint_instant,
    .reading = paint_reading,
    .note = paint_note,
};

static void open_perfetto(struct exporter *exporter)
{
    struct perfetto *perfetto = exporter->state = allocate_zeroed(sizeof *perfetto);
    perfetto->scene.painter = &painter;
    perfetto->last_track = NOTES_TRACK;
}

static void close_perfetto(struct exporter *exporter)
{
    struct perfetto *perfetto = exporter->state;
    scene_clear(&perfetto->scene);
    type_table_clear(&perfetto->tracks, free);
    free(perfetto);
}

/* Says that the default clock is the time of day, so that the viewer can show dates. */
static void write_clocks(struct exporter *exporter)
{
    static const unsigned clocks[] = {BOOTTIME, REALTIME};
    struct buffer *out = exporter->out;
    struct packet packet = begin_packet(out, PACKET_CLOCK_SNAPSHOT, NULL);
    for (size_t i = 0; i < COUNT_OF(clocks); i++) {
        size_t start = protobuf_begin(out, SNAPSHOT_CLOCKS);
        protobuf_varint(out, CLOCK_ID, clocks[i]);
        protobuf_varint(out, CLOCK_TIMESTAMP, (uint64_t)MAX(exporter->first_time, 0));
        protobuf_end(out, start);
    }
    protobuf_end(out, packet.inner);
    protobuf_varint(out, PACKET_SEQUENCE_FLAGS, STATE_CLEARED);
    protobuf_end(out, packet.outer);
}

const struct export_format perfetto_format = {
    .name = "perfetto",
    .media_type = "application/octet-stream",
    .extension = "pftrace",
    .binary = true,
    .pairs_spans = true,
    .open = open_perfetto,
    .close = close_perfetto,
    .begin = write_clocks,
    .records = scene_take_records,
    .note = scene_take_note,
    .end = scene_finish,
};

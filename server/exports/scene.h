/*
 * Records as the things that a timeline shows: whole spans, instants, readings, and activities that pass between
 * threads. A painter is only ever given a span with both of its times, so no loss can leave its output unbalanced.
 * For one thread at a time.
 */
#ifndef SERVER_EXPORTS_SCENE_H
#define SERVER_EXPORTS_SCENE_H

#include "server/exports/attributes.h"
#include "server/exports/exporter.h"
#include "server/exports/nesting.h"
#include "server/exports/open_spans.h"

/* Each process also has one with the tid 0, for what belongs to no thread, and for threads past the limit. */
struct scene_thread {
    UT_hash_handle hh;
    struct thread_key {
        struct origin *origin;
        uint64_t tid;
    } key;
    struct scene_thread *process; /* that one */
    uint32_t shown_pid;           /* these differ from the real ones where an earlier process had the pid */
    uint32_t shown_tid;
    size_t number; /* from 1, in the order in which they are painted; 0 until then */
    nesting filled;
    LIST_HEAD(, open_span) open; /* newest first */
};

enum span_outcome {
    SPAN_WHOLE,
    SPAN_BEGIN_UNSEEN, /* it has its true times, and maybe no fields */
    SPAN_UNFINISHED,   /* it is drawn up to the last record that was read */
};

struct scene_item {
    const struct scene_thread *thread; /* where a span began */
    const struct log_record *record;   /* the end of a span that has one */
    uint64_t seq;
    int64_t start;
    int64_t end;
    enum span_outcome outcome;
    bool nests;           /* on its thread; else a span needs a track of its own */
    bool enters_activity; /* the first of its activity, or the first since that was on another thread */
};

/* Where an activity came to a thread. */
struct scene_entry {
    const struct scene_thread *thread;
    int64_t time;
    struct event_type *type; /* of the record there */
    bool anchored;           /* a span or an anchor begins there */
};

/* Each function is given the exporter, and comes after `thread` for the threads that it names. */
struct scene_painter {
    void (*thread)(struct exporter *exporter, const struct scene_thread *thread);
    void (*span)(struct exporter *exporter, const struct scene_item *item);
    void (*instant)(struct exporter *exporter, const struct scene_item *item); /* or loss */
    void (*reading)(struct exporter *exporter, const struct scene_item *item, const struct field_value *value);
    void (*note)(struct exporter *exporter, const struct export_note *note, int64_t time);

    /* Both or neither: for a format whose arrows need a slice at each end. */
    void (*anchor)(struct exporter *exporter, const struct scene_entry *entry);
    void (*arrow)(struct exporter *exporter, const struct scene_entry *from, const struct scene_entry *to);
};

/* The first member of the format's state. */
struct scene {
    const struct scene_painter *painter;
    struct scene_thread *threads;
    size_t painted_threads;
    struct pid_use *pids;
    struct scene_thread *last_thread;
    struct open_spans open;
    struct activity *activities;
    int64_t latest;
    uint64_t gap; /* that waits for the time of the next record */
};

/* For a format's `records` and `note`; the last two are for its `end` and `close` to call. */
void scene_take_records(struct exporter *exporter, const struct log_stretch *records, uint64_t first_seq);
void scene_take_note(struct exporter *exporter, const struct export_note *note);
void scene_finish(struct exporter *exporter);
void scene_clear(struct scene *scene);

/* Starts the list with what a viewer shows beside the item. */
void scene_item_attributes(const struct scene_item *item, struct attributes *attributes);

#endif

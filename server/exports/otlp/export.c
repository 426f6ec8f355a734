#include "server/exports/otlp/export.h"

#include <stdio.h>

#include "server/base/gzip.h"
#include "server/base/limits.h"
#include "server/base/protobuf.h"
#include "server/base/state_lock.h"
#include "server/exports/otlp/settings.h"
#include "server/json/writer.h"

/* A turn on a worker ends after this much of the log, even if nothing in it was selected. */
#define TURN_BYTES (16 * MIB)

/* Field numbers. Both signals have the same reply, and a failure is a google.rpc.Status. */
enum {
    REPLY_PARTIAL_SUCCESS = 1,
    PARTIAL_REJECTED = 1,
    PARTIAL_MESSAGE = 2,
    STATUS_MESSAGE = 2
};

static const char *const signal_paths[] = {[OTLP_LOGS] = "/v1/logs", [OTLP_SPANS] = "/v1/traces"};

struct otlp_export {
    TAILQ_ENTRY(otlp_export) link;
    struct id id;
    struct id session_id;
    struct otlp_settings settings;
    struct outbound *target;
    struct watcher watcher;
    int64_t due;       /* CLOCK_MONOTONIC, when what waits is sent even if it is no full batch; 0 if nothing waits */
    uint64_t seen_seq; /* the records before it have been looked at */
    bool working;
    bool deleted;
    uint64_t gap; /* the worker adds to it */

    /* The worker's, while it works. */
    uv_work_t work;
    struct session_reader reader; /* with no session once all is read */
    struct otlp_batch batch;
    struct {
        bool is_due;
        bool is_last; /* no more records will come */
        uint64_t end_seq;
        bool caught_up;
        bool posted;
        bool finished;
    } turn;
};

static TAILQ_HEAD(, otlp_export) jobs = TAILQ_HEAD_INITIALIZER(jobs);
static size_t job_count, working_jobs;

/* ---- On the sending thread ---- */

static void take_message(struct outbound_reply *reply, struct protobuf_reader text)
{
    if (text.left > 0)
        snprintf(reply->message, sizeof reply->message, "%.*s", (int)text.left, (const char *)text.at);
}

/* What is rejected must not be sent again. A proxy in between may answer with plain text. */
static void read_reply(struct outbound_reply *reply)
{
    struct protobuf_reader body = {(const uint8_t *)reply->body->bytes, reply->body->length};
    bool failed = reply->status >= 300;
    if (!reply->media_type || strncmp(reply->media_type, MEDIA_PROTOBUF, strlen(MEDIA_PROTOBUF)) != 0) {
        if (failed)
            take_message(reply, body);
        return;
    }
    for (struct protobuf_field field, inner; protobuf_next(&body, &field);) {
        if (failed && field.number == STATUS_MESSAGE)
            take_message(reply, field.contents);
        while (!failed && field.number == REPLY_PARTIAL_SUCCESS && protobuf_next(&field.contents, &inner)) {
            if (inner.number == PARTIAL_REJECTED)
                reply->rejected = inner.value <= INT64_MAX ? inner.value : 0;
            else if (inner.number == PARTIAL_MESSAGE)
                take_message(reply, inner.contents);
        }
    }
}

/* ---- On a worker ---- */

static size_t batched_items(const struct otlp_export *job)
{
    return job->batch.items[OTLP_LOGS] + job->batch.items[OTLP_SPANS];
}

static bool batch_is_full(const struct otlp_export *job)
{
    return batched_items(job) >= job->settings.batch_size || job->batch.bytes >= LIMIT_OTLP_BATCH_BYTES;
}

static void post_batch(struct otlp_export *job)
{
    for (enum otlp_signal signal = 0; signal < OTLP_SIGNALS; signal++) {
        if (job->batch.items[signal] == 0)
            continue;
        AUTO_BUFFER request = {0}, compressed = {0};
        otlp_batch_write(&job->batch, signal, &request);
        if (job->settings.gzip)
            gzip_append(&compressed, request.bytes, request.length);
        outbound_post(job->target, &(struct outbound_post){
                                       .path = signal_paths[signal],
                                       .media_type = MEDIA_PROTOBUF,
                                       .encoding = job->settings.gzip ? "gzip" : NULL,
                                       .body = job->settings.gzip ? &compressed : &request,
                                       .items = job->batch.items[signal],
                                   });
    }
    otlp_batch_empty(&job->batch);
    job->turn.posted = true;
}

static size_t take_stretch(struct otlp_export *job, const struct log_stretch *stretch)
{
    struct session_reader *reader = &job->reader;
    uint64_t count = 0, left = session_reader_records_left(reader);
    size_t bytes = 0;
    for (; bytes < stretch->size && count < left && !batch_is_full(job); count++) {
        const struct log_record *record = (const void *)(stretch->bytes + bytes);
        otlp_batch_add(&job->batch, &job->settings.selection, record, reader->cursor.seq + count);
        bytes += log_record_length(record);
    }
    session_reader_advance(reader, count, bytes);
    return bytes;
}

static void read_records(struct otlp_export *job)
{
    for (size_t bytes = 0; bytes < TURN_BYTES && !batch_is_full(job) && !job->turn.caught_up;) {
        struct log_stretch stretch = session_reader_read(&job->reader);
        if (stretch.gap > 0) {
            char text[GAP_TEXT_BYTES];
            struct export_note note = export_note_of_gap(stretch.gap, text);
            otlp_batch_add_note(&job->batch, &note);
            fetch_add(&job->gap, stretch.gap);
        } else if (stretch.size > 0) {
            bytes += take_stretch(job, &stretch);
        } else {
            job->turn.caught_up = true;
        }
    }
}

static void take_note(void *batch, const struct export_note *note)
{
    otlp_batch_add_note(batch, note);
}

static void work(uv_work_t *handle)
{
    struct otlp_export *job = CONTAINER_OF(handle, struct otlp_export, work);
    read_records(job);
    while (job->turn.caught_up && job->turn.is_last && !batch_is_full(job) && !job->turn.finished)
        job->turn.finished = !otlp_batch_add_unfinished(&job->batch, &job->settings.selection);
    if (job->turn.finished)
        export_last_notes(job->reader.session, take_note, &job->batch);
    if (job->turn.is_due || job->turn.finished || batch_is_full(job))
        post_batch(job);
}

/* ---- On the loop's thread ---- */

static void stop_reading(struct otlp_export *job)
{
    watcher_stop(&job->watcher);
    otlp_batch_free(&job->batch);
    if (job->reader.session)
        session_reader_close(&job->reader);
}

static void destroy(struct otlp_export *job)
{
    stop_reading(job);
    selection_clear(&job->settings.selection);
    if (job->deleted)
        outbound_cancel(job->target);
    outbound_close(job->target);
    free(job);
}

static void look(struct watcher *watcher);

static void after_work(uv_work_t *handle, int status)
{
    (void)status;
    struct otlp_export *job = CONTAINER_OF(handle, struct otlp_export, work);
    job->working = false;
    working_jobs--;
    job->seen_seq = MAX(job->reader.cursor.seq, job->turn.caught_up ? job->turn.end_seq : 0);
    if (job->turn.posted)
        job->due = 0;
    if (!job->deleted && !job->turn.finished) {
        look(&job->watcher);
        return;
    }
    WITH_STATE_LOCK;
    if (job->deleted)
        destroy(job);
    else
        stop_reading(job);
}

static void look(struct watcher *watcher)
{
    struct otlp_export *job = CONTAINER_OF(watcher, struct otlp_export, watcher);
    if (job->working || !watcher->list)
        return;
    state_lock();
    uint64_t end_seq = job->reader.session->log.next_seq;
    bool is_last = !job->settings.follow || job->reader.session->phase == SESSION_STOPPED;
    state_unlock();
    uint64_t waiting = end_seq - MIN(job->seen_seq, end_seq) + batched_items(job);
    if (waiting == 0 && !is_last)
        return;
    int64_t now = time_now(CLOCK_MONOTONIC);
    if (!job->due) {
        job->due = now + job->settings.batch_delay;
        watcher_wake_after(watcher, job->settings.batch_delay);
    }
    /* One batch may be under way while the next is made. The end of each post brings a call. */
    if (outbound_status(job->target).queued_posts > OTLP_SIGNALS ||
        !(is_last || now >= job->due || waiting >= job->settings.batch_size))
        return;
    job->turn = (typeof(job->turn)){.is_due = now >= job->due, .is_last = is_last, .end_seq = end_seq};
    job->working = true;
    working_jobs++;
    uv_queue_work(loop_get(), &job->work, work, after_work);
}

static bool is_finished(const struct otlp_export *job)
{
    return !job->watcher.list && outbound_status(job->target).queued == 0;
}

void otlp_export_delete(struct otlp_export *job)
{
    TAILQ_REMOVE(&jobs, job, link);
    job_count--;
    job->deleted = true;
    if (!job->working)
        destroy(job);
}

/* The finished exports of deleted sessions go, and then if need be the oldest of any. */
static bool make_room(void)
{
    for (struct otlp_export *job = TAILQ_FIRST(&jobs), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        if (is_finished(job) && !session_find(job->session_id.text, &(struct error){0}))
            otlp_export_delete(job);
    }
    for (struct otlp_export *job = TAILQ_FIRST(&jobs), *next; job && job_count == LIMIT_OTLP_EXPORTS; job = next) {
        next = TAILQ_NEXT(job, link);
        if (is_finished(job))
            otlp_export_delete(job);
    }
    return job_count < LIMIT_OTLP_EXPORTS;
}

struct otlp_export *otlp_export_create(struct session *session, const cJSON *body, struct error *error)
{
    struct otlp_settings settings;
    if (!otlp_settings_parse(&settings, body, error))
        return NULL;
    settings.target.read_reply = read_reply;
    struct outbound *target = NULL;
    if (make_room())
        target = outbound_open(&settings.target, error);
    else
        error_set(error, ERROR_LIMIT, "%d exports are running, which is the limit; delete one", LIMIT_OTLP_EXPORTS);
    if (!target) {
        selection_clear(&settings.selection);
        return NULL;
    }
    struct otlp_export *job = allocate(sizeof *job);
    *job = (struct otlp_export){.id = id_next('x'), .session_id = session->id, .settings = settings, .target = target};
    memcpy(job->batch.wanted, settings.signals, sizeof settings.signals);
    struct reading reading = selection_reading(&settings.selection);
    reading.follow = settings.follow;
    /* Only the begins before `from` tell which trace a span is in, and so the logs within it. */
    export_widen(&reading, session);
    /* Only what comes after `to` tells a span that ends later from one that is unfinished. */
    reading.to = settings.signals[OTLP_SPANS] ? 0 : settings.selection.to;
    session_reader_open(&job->reader, session, &reading);
    job->seen_seq = job->reader.cursor.seq;
    TAILQ_INSERT_TAIL(&jobs, job, link);
    job_count++;
    watcher_start(&job->watcher, look);
    loop_announce_change();
    return job;
}

static bool is_of(const struct otlp_export *job, const struct session *session)
{
    return strcmp(job->session_id.text, session->id.text) == 0;
}

struct otlp_export *otlp_export_find(const struct session *session, const char *id, struct error *error)
{
    struct otlp_export *job;
    TAILQ_FOREACH (job, &jobs, link)
        if (is_of(job, session) && strcmp(job->id.text, id) == 0)
            return job;
    error_set(error, ERROR_NOT_FOUND, "session %s has no export \"%.64s\"", session->id.text, id);
    return NULL;
}

const char *otlp_export_id(const struct otlp_export *job)
{
    return job->id.text;
}

void otlp_export_write(struct buffer *json, const struct otlp_export *job)
{
    json_begin_object(json, NULL);
    json_string(json, "id", job->id.text);
    json_string(json, "state", is_finished(job) ? "finished" : "running");
    outbound_write(json, job->target);
    json_unsigned(json, "gap", load_relaxed(&job->gap));
    otlp_settings_write(json, &job->settings);
    json_end_object(json);
}

void otlp_exports_write(struct buffer *json, const struct session *session)
{
    const struct otlp_export *job;
    TAILQ_FOREACH (job, &jobs, link)
        if (is_of(job, session))
            otlp_export_write(json, job);
}

bool otlp_exports_are_reading(void)
{
    const struct otlp_export *job;
    TAILQ_FOREACH (job, &jobs, link)
        if (job->watcher.list)
            return true;
    return false;
}

void otlp_exports_close(void)
{
    struct otlp_export *job;
    TAILQ_FOREACH (job, &jobs, link)
        watcher_stop(&job->watcher);
    while (working_jobs > 0)
        uv_run(loop_get(), UV_RUN_ONCE);
    WITH_STATE_LOCK;
    while ((job = TAILQ_FIRST(&jobs))) {
        TAILQ_REMOVE(&jobs, job, link);
        destroy(job);
    }
}

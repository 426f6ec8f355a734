#include "server/recordings/recorder_thread.h"

#include "server/base/log.h"
#include "server/base/state_lock.h"
#include "server/recordings/load.h"
#include "server/recordings/store.h"
#include "server/recordings/summary.h"

/* What has been taken is with the kernel this soon, which leaves a margin within the second that may be lost. */
#define FLUSH_DELAY (400 * MILLISECOND)

/* Records of several threads are not quite in the order of their times. */
#define CODE_MARGIN SECOND

#define NEVER INT64_MAX

/* With the lock. Records that were dropped are counted as events, which all but a few are. */
static void describe(const struct recorder *recorder, struct buffer *json)
{
    const struct session *session = recorder->session;
    const struct file_series *series = &recorder->series;
    struct summary_counts counts = {series->end_seq, series->events + session->dropped, series->lost};
    summary_begin(json, session, session->spec.name, counts, 0);
    summary_end(json, false);
}

static void begin_file(struct recorder *recorder, const struct buffer *json)
{
    struct file_series *series = &recorder->series;
    if (!series->failure && file_series_begin(series)) {
        file_writer_put_session(&series->writer, json);
        while (file_series_commit(series) && code_capture_write(&recorder->capture, &series->writer))
            continue;
        series->lacks_code = series->failure != NULL;
        series->opening_bytes = series->file.size;
    }
    recorder->rotate_at = NEVER;
    WITH_STATE_LOCK;
    code_capture_release(&recorder->capture);
}

/* With `rotating`, it waits for the names of stacks, and the code is captured where its changes end. */
static void flush(struct recorder *recorder, bool is_last, bool rotating)
{
    struct file_series *series = &recorder->series;
    file_writer_end_records(&series->writer);
    file_series_commit(series);
    bool has_more = file_writer_flush(&series->writer, is_last || rotating);
    file_series_commit_details(series);
    if (series->segment && series->segment->records.count > 0)
        recorder->latest_time = MAX(recorder->latest_time, series->segment->latest);

    state_lock();
    code_change_list changes = code_tracks_take(&recorder->tracks);
    int64_t since = recorder->latest_time - CODE_MARGIN;
    if (rotating)
        code_tracks_capture(&recorder->tracks, &recorder->capture, since, since);
    store_relaxed(&recorder->session->log.unwanted_before, series->end_seq);
    session_log_trim(&recorder->session->log);
    state_unlock();
    bool has_changes = changes.count > 0;
    code_changes_write(&changes, &series->writer);
    series->lacks_code |= !file_series_commit_details(series) && has_changes;
    recorder->flush_at = has_more ? time_now(CLOCK_MONOTONIC) + FLUSH_DELAY : NEVER;
}

static void rotate(struct recorder *recorder)
{
    flush(recorder, false, true);
    if (recorder->series.failure)
        return;
    AUTO_BUFFER json = {0};
    state_lock();
    describe(recorder, &json);
    state_unlock();
    file_series_end(&recorder->series, &json, false);
    begin_file(recorder, &json);
}

static void plan_flush(struct recorder *recorder)
{
    if (recorder->flush_at == NEVER)
        recorder->flush_at = time_now(CLOCK_MONOTONIC) + FLUSH_DELAY;
}

/* False if the log has nothing more now. */
static bool take_records(struct recorder *recorder)
{
    struct session *session = recorder->session;
    struct log_cursor *cursor = &recorder->cursor;
    struct log_stretch stretch = log_cursor_read(cursor, &session->log);
    if (stretch.gap > 0) {
        WITH_STATE_LOCK;
        session->dropped += stretch.gap;
    }
    if (stretch.size == 0)
        return stretch.gap > 0;
    plan_flush(recorder);
    if (recorder->rotate_after && recorder->rotate_at == NEVER)
        recorder->rotate_at = time_now(CLOCK_MONOTONIC) + recorder->rotate_after;

    uint64_t records = UINT64_MAX;
    size_t bytes = file_writer_add(&recorder->series.writer, cursor->seq, &stretch, &records);
    log_cursor_advance(cursor, records, bytes);
    store_relaxed(&recorder->taken_bytes, cursor->block->first_byte + cursor->offset);
    file_series_commit(&recorder->series);
    store_relaxed(&session->log.unwanted_before, recorder->series.end_seq);
    return true;
}

static void wait_for_doorbell(struct recorder *recorder, int64_t deadline)
{
    struct timespec until = timespec_of(deadline);
    if (deadline == NEVER)
        sem_wait(&recorder->doorbell);
    else
        sem_clockwait(&recorder->doorbell, CLOCK_MONOTONIC, &until);
}

static void rest(struct recorder *recorder)
{
    struct session_log *log = &recorder->session->log;
    state_lock();
    if (recorder->tracks.bytes > 0)
        plan_flush(recorder);
    if (recorder->tracks.bytes >= RECORDER_BATCH_BYTES)
        recorder->flush_at = 0;
    recorder->asleep = recorder->flush_at == NEVER;
    uint64_t ring_after = recorder->taken_bytes + (recorder->asleep ? 0 : RECORDER_BATCH_BYTES);
    bool has_work = log->appended > ring_after;
    store_relaxed(&log->ring_after, has_work ? UINT64_MAX : ring_after);
    state_unlock();
    if (!has_work)
        wait_for_doorbell(recorder, MIN(recorder->flush_at, recorder->rotate_at));
}

static void record(struct recorder *recorder)
{
    struct file_series *series = &recorder->series;
    while (!series->failure && !load_relaxed(&recorder->abandoned)) {
        bool finishing = load_acquire(&recorder->finishing);
        bool took = take_records(recorder);
        int64_t now = time_now(CLOCK_MONOTONIC);
        if (series->failure || (!took && finishing))
            break;
        if (now >= recorder->rotate_at || file_series_is_due(series))
            rotate(recorder);
        else if (now >= recorder->flush_at)
            flush(recorder, false, false);
        else if (!took)
            rest(recorder);
    }
    /* Also after a failure, since the last records on the disk still lack their stacks and code. */
    if (series->segment && !load_relaxed(&recorder->abandoned))
        flush(recorder, true, false);
}

void recorder_report_failure(struct recorder *recorder)
{
    const struct file_series *series = &recorder->series;
    struct session *session = recorder->session;
    if (!series->failure || recorder->failed)
        return;
    recorder->failed = session->full = true;
    if (series->error.detail[0]) {
        session->error = copy_string(series->error.detail);
        session->error_kind = series->error.kind;
        log_error("session %s stops: %s", session->id.text, session->error);
    }
}

static void send_news(struct recorder *recorder)
{
    WITH_STATE_LOCK;
    recorder->begun = true;
    recorder_report_failure(recorder);
    uv_async_send(recorder->news);
}

static void close_files(struct recorder *recorder)
{
    struct session *session = recorder->session;
    struct file_series *series = &recorder->series;
    AUTO_BUFFER json = {0};
    state_lock();
    if (series->failure && !session->deleted) {
        session->end_reason = series->failure;
        session->dropped = session->log.next_seq - 1 - series->records;
    }
    summary_begin(&json, session, session->spec.name, summary_counts_of(session), session->stopped_at);
    summary_end(&json, false);
    state_unlock();

    bool is_wanted = !load_relaxed(&recorder->abandoned);
    file_series_end(series, &json, is_wanted);
    log_cursor_close(&recorder->cursor);
    /* From now on it is read as after a restart, and keeps nothing of its processes alive. */
    AUTO_FREE char *folder = store_path(&session->id, NULL);
    recorder->reloaded = is_wanted ? recording_load(folder, false, &(struct error){0}) : NULL;
}

void *recorder_run(void *context)
{
    struct recorder *recorder = context;
    pthread_setname_np(pthread_self(), "recorder");
    recorder->flush_at = NEVER;
    AUTO_BUFFER json = {0};
    state_lock();
    describe(recorder, &json);
    state_unlock();
    begin_file(recorder, &json);
    send_news(recorder);
    record(recorder);
    send_news(recorder);
    while (!load_acquire(&recorder->finishing))
        wait_for_doorbell(recorder, NEVER);
    close_files(recorder);

    WITH_STATE_LOCK;
    recorder_report_failure(recorder);
    recorder->done = true;
    uv_async_send(recorder->news);
    return NULL;
}

#include "server/recordings/recorder.h"

#include "server/base/limits.h"
#include "server/base/state_lock.h"
#include "server/recordings/job.h"
#include "server/recordings/recorder_thread.h"
#include "server/recordings/store.h"
#include "server/recordings/stored.h"
#include "server/sessions/member.h"

static size_t recorder_count;

/* ---- Code ---- */

static void witness_code(void *context, const struct code_range *range)
{
    struct process *process = context;
    struct member *member;
    TAILQ_FOREACH (member, &process->audience->members, in_audience) {
        struct recorder *recorder = member->session->recorder;
        if (!member->code_track || recorder->failed)
            continue;
        size_t before = recorder->tracks.bytes;
        code_tracks_note(&recorder->tracks, member->code_track, range);
        if (recorder->asleep || (before < RECORDER_BATCH_BYTES && recorder->tracks.bytes >= RECORDER_BATCH_BYTES))
            sem_post(&recorder->doorbell);
        recorder->asleep = false;
    }
}

void recorder_follow(struct member *member)
{
    struct recorder *recorder = member->session->recorder;
    member->code_track = code_tracks_begin(&recorder->tracks, member->process);
    member->process->code.witness = witness_code;
    /* One that joins later has no code yet, and the others are captured at the start. */
    if (recorder->has_thread)
        witness_code(member->process, NULL);
}

void recorder_unfollow(struct member *member)
{
    /* At the session's end it is kept, since what is left to write may yet need a new file. */
    if (member->session->phase < SESSION_STOPPING)
        code_track_end(member->code_track);
}

/* ---- The loop's side ---- */

static void take_apart(struct recorder *recorder)
{
    struct session *session = recorder->session;
    if (recorder->has_thread)
        pthread_join(recorder->thread, NULL);
    if (recorder->series.failure && !session->deleted)
        session->end_reason = recorder->series.failure;
    if (recorder->reloaded) {
        recording_release(session->recording);
        session->recording = recorder->reloaded;
    }
    session_log_discard(&session->log);
    session->log.ring_after = UINT64_MAX;
    session->recorder = NULL;
    code_tracks_free(&recorder->tracks);
    code_capture_release(&recorder->capture);
    sem_destroy(&recorder->doorbell);
    loop_discard(recorder->news);
    free(recorder);
    recorder_count--;
    job_end();
}

static void on_news(uv_async_t *handle)
{
    struct recorder *recorder = handle->data;
    WITH_STATE_LOCK;
    struct session *session = session_hold(recorder->session);
    if (recorder->done) {
        take_apart(recorder);
        if (session->deleted)
            stored_session_remove(session);
        session_release(session);
    }
    session_look_again(session);
    session_release(session);
}

bool recorders_have_room(struct error *error)
{
    return store_check(0, error) &&
           (recorder_count < LIMIT_RECORDERS ||
            fail(error, ERROR_LIMIT, "store: %d sessions are writing files already; stop one", LIMIT_RECORDERS));
}

void recorder_create(struct session *session)
{
    const struct session_spec *spec = &session->spec;
    struct recorder *recorder = session->recorder = allocate(sizeof *recorder);
    session->recording = recording_create();
    session->has_files = true;
    *recorder = (struct recorder){
        .session = session_hold(session),
        .news = allocate(sizeof(uv_async_t)),
        .cursor.seq = 1,
        .series = {session->id, session->recording, spec->max_bytes, spec->rotate_bytes,
                   spec->when_full == WHEN_FULL_OVERWRITE, .end_seq = 1},
        .rotate_after = spec->rotate_after,
        .latest_time = session->created_at,
    };
    sem_init(&recorder->doorbell, 0, 0);
    uv_async_init(loop_get(), recorder->news, on_news);
    recorder->news->data = recorder;
    session->log.doorbell = &recorder->doorbell;
    session->log.overwrite = true;
    session->log.max_bytes = spec->wait ? LIMIT_RECORDER_WAITING_BACKLOG_BYTES : LIMIT_RECORDER_BACKLOG_BYTES;
    recorder_count++;
    job_begin();
}

void recorder_start(struct recorder *recorder)
{
    code_tracks_capture(&recorder->tracks, &recorder->capture, recorder->latest_time, 0);
    int cause = pthread_create(&recorder->thread, NULL, recorder_run, recorder);
    recorder->has_thread = cause == 0;
    if (recorder->has_thread)
        return;
    recorder->series.failure = "error";
    error_set(&recorder->series.error, ERROR_SYSTEM, "cannot start a thread to write it: %s", strerror(cause));
    recorder->begun = true;
    recorder_report_failure(recorder);
}

bool recorder_has_begun(const struct recorder *recorder)
{
    return recorder->begun;
}

void recorder_finish(struct recorder *recorder)
{
    store_relaxed(&recorder->abandoned, recorder->session->deleted);
    store_release(&recorder->finishing, true);
    sem_post(&recorder->doorbell);
    if (recorder->has_thread)
        return;
    recorder->done = true;
    uv_async_send(recorder->news);
}

uint64_t recorder_backlog(const struct recorder *recorder)
{
    const struct session_log *log = &recorder->session->log;
    return MIN(log->appended - load_relaxed(&recorder->taken_bytes), log->bytes + log->rundown_bytes);
}

bool recorder_holds_back(const struct recorder *recorder)
{
    if (!recorder->session->spec.wait || recorder->failed)
        return false;
    uint64_t backlog = recorder_backlog(recorder);
    return backlog > LIMIT_RECORDER_HOLD_BACK_BYTES || !memory_may_grow(backlog);
}

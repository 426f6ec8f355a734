/* What a recorder's thread shares with the rest of the server. Only recorder.c uses it. */
#ifndef SERVER_RECORDINGS_RECORDER_THREAD_H
#define SERVER_RECORDINGS_RECORDER_THREAD_H

#include "server/recordings/code_tracks.h"
#include "server/recordings/file_series.h"
#include "server/sessions/session.h"

/* While events flow it is woken for this much of them, or of code changes. */
#define RECORDER_BATCH_BYTES MIB

struct recorder {
    struct session *session;
    pthread_t thread;
    bool has_thread;
    sem_t doorbell;
    uv_async_t *news;

    /* Under the state lock. */
    struct code_tracks tracks;
    bool asleep; /* with nothing to flush, so that any change must wake it */
    bool begun;
    bool failed;
    bool finishing; /* these two are also loaded without it */
    bool abandoned;
    bool done;

    /* The thread's own. */
    struct log_cursor cursor;
    uint64_t taken_bytes; /* others load it */
    struct file_series series;
    struct code_capture capture;
    int64_t rotate_after;
    int64_t flush_at; /* CLOCK_MONOTONIC, as is the next */
    int64_t rotate_at;
    int64_t latest_time; /* of the records on the disk */
    struct recording *reloaded;
};

/* The thread. It ends once it has set `done`. */
void *recorder_run(void *context);

/* With the state lock. If its files have failed, the session takes no more and is told why. */
void recorder_report_failure(struct recorder *recorder);

#endif

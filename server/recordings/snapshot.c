#include "server/recordings/snapshot.h"

#include "server/base/limits.h"
#include "server/base/state_lock.h"
#include "server/exports/formats.h"
#include "server/recordings/copy.h"
#include "server/recordings/disk_file.h"
#include "server/recordings/job.h"
#include "server/recordings/load.h"
#include "server/recordings/store.h"
#include "server/recordings/stored.h"
#include "server/sessions/code_events.h"

/* There are few workers, so a large snapshot lets others have a turn. */
#define TURN (100 * MILLISECOND)

struct snapshot {
    struct id id;
    struct exporter *exporter;
    struct disk_file file;
    bool is_over;
    struct recording *recording; /* NULL if it failed */
    struct error error;
    snapshot_done *done;
    void *context;
};

static size_t under_way;

static enum export_progress write_some(struct snapshot *snapshot)
{
    struct error *error = &snapshot->error;
    if (!snapshot->file.path && !disk_file_create(&snapshot->file, store_path(&snapshot->id, SNAPSHOT_FILE), error))
        return EXPORT_FAILED;
    AUTO_BUFFER bytes = {0};
    enum export_progress progress = EXPORT_MORE;
    for (int64_t until = time_now(CLOCK_MONOTONIC) + TURN;
         progress == EXPORT_MORE && time_now(CLOCK_MONOTONIC) < until;) {
        bytes.length = 0;
        progress = exporter_step(snapshot->exporter, &bytes, error);
        if (progress != EXPORT_FAILED &&
            !(store_has_room(bytes.length, error) && disk_file_append(&snapshot->file, &bytes, 0, error)))
            return EXPORT_FAILED;
    }
    return progress;
}

static void take_turn(void *context)
{
    struct snapshot *snapshot = context;
    enum export_progress progress = write_some(snapshot);
    snapshot->is_over = progress != EXPORT_MORE;
    if (!snapshot->is_over)
        return;
    bool is_whole = progress == EXPORT_DONE;
    is_whole &= disk_file_close(&snapshot->file, is_whole, is_whole ? &snapshot->error : NULL);
    AUTO_FREE char *path = store_path(&snapshot->id, SNAPSHOT_FILE);
    snapshot->recording = is_whole ? recording_load(path, false, &snapshot->error) : NULL;
    if (!snapshot->recording)
        store_remove_folder(&snapshot->id);
}

static void after_turn(void *context)
{
    struct snapshot *snapshot = context;
    if (!snapshot->is_over) {
        job_start(take_turn, after_turn, snapshot);
        return;
    }
    WITH_STATE_LOCK;
    exporter_close(snapshot->exporter);
    under_way--;
    struct session *session =
        snapshot->recording ? stored_session_create(snapshot->id, snapshot->recording, NULL) : NULL;
    snapshot->done(snapshot->context, session, session ? NULL : &snapshot->error);
    free(snapshot);
}

bool snapshot_take(struct session *source, const char *name, snapshot_done *done, void *context, struct error *error)
{
    if (under_way == LIMIT_SNAPSHOTS)
        return fail(error, ERROR_LIMIT, "%d snapshots are being written already; try again", LIMIT_SNAPSHOTS);
    if (!store_check(0, error) || !sessions_have_room(error))
        return false;
    code_events_list_for_snapshot(source);
    struct snapshot *snapshot = allocate(sizeof *snapshot);
    *snapshot = (struct snapshot){
        .id = id_next('s'),
        .exporter = exporter_open(&ringside_format, source, &(struct selection){0}, (struct export_options){0}),
        .done = done,
        .context = context,
    };
    copy_rename(snapshot->exporter, name);
    under_way++;
    job_start(take_turn, after_turn, snapshot);
    return true;
}

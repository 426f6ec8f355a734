#include "server/recordings/stored.h"

#include "server/base/state_lock.h"
#include "server/recordings/job.h"
#include "server/recordings/recorded_process.h"
#include "server/recordings/session_files.h"
#include "server/recordings/store.h"
#include "server/recordings/summary.h"

struct session *stored_session_create(struct id id, struct recording *recording, const struct error *error)
{
    struct session *session = session_create_stopped(id);
    session->files = &recorded_files;
    session->recording = recording ? recording : recording_create();
    session->has_files = true;
    if (!recording) {
        AUTO_JSON *options = cJSON_Parse("{\"store\":\"file\"}");
        session_spec_parse(&session->spec, options, &(struct error){0});
        session->end_reason = "error";
        session->error = format_string("its file cannot be read: %s", error->detail);
        return session;
    }
    const char *file = basename(recording->segments.items[0]->path);
    session->source.kind = strcmp(file, SNAPSHOT_FILE) == 0 ? "snapshot"
                           : strcmp(file, UPLOAD_FILE) == 0 ? "upload"
                                                            : NULL;
    summary_restore(session);
    return session;
}

static void remove_files(void *context)
{
    struct session *session = context;
    /* Readers then get one gap for all that is left, and take the missing files for no damage. */
    while (session->recording->segments.count > 0)
        segment_release(recording_take_oldest(session->recording));
    store_remove_folder(&session->id);
}

static void after_removal(void *context)
{
    struct session *session = context;
    WITH_STATE_LOCK;
    session->has_files = false;
    session_release(session);
    loop_announce_change();
}

void stored_session_remove(struct session *session)
{
    recorded_process_keep(NULL);
    job_start(remove_files, after_removal, session_hold(session));
}

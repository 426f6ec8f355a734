#include "server/cli/profile_recording.h"

#include "server/base/state_lock.h"
#include "server/recordings/load.h"
#include "server/recordings/stored.h"

struct profile *profile_of_recording(const char *path, struct selection *selection, const char *process,
                                     struct error *error)
{
    struct error cause;
    struct recording *recording = recording_load(path, false, &cause);
    if (!recording) {
        error_set(error, ERROR_SYSTEM, "cannot read %.200s: %.280s", path, cause.detail);
        selection_clear(selection);
        return NULL;
    }
    state_lock();
    struct session *session = stored_session_create(id_next('s'), recording, NULL);
    struct session_profile *reading = session_profile_open(session, selection, process);
    state_unlock();
    while (!session_profile_take_turn(reading))
        continue;
    struct profile *profile = session_profile_finish(reading, error);
    WITH_STATE_LOCK;
    session_profile_close(reading);
    session_forget(session);
    return profile;
}

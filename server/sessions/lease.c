#include "server/sessions/lease.h"

#include "server/base/state_lock.h"

static void expire(struct watcher *lease)
{
    WITH_STATE_LOCK;
    struct session *session = CONTAINER_OF(lease, struct session, lease);
    if (session->open_readers > 0)
        session_renew_lease(session);
    else
        session_delete(session);
}

void session_renew_lease(struct session *session)
{
    if (!session->spec.idle_timeout || session->deleted)
        return;
    session->lease.changed = expire;
    watcher_wake_after(&session->lease, session->spec.idle_timeout);
}

#include "server/sessions/followers.h"

#include "server/processes/process.h"
#include "server/sessions/session.h"

/* Each part only grows. A new process or type may change a transient session's warnings. */
static uint64_t news_of(const struct session *session)
{
    /* Pairs with the release in session_log_publish. */
    return load_acquire(&session->log.publications) + session->phase +
           (session->spec.transient ? processes_serial() : 0);
}

static void look_out(struct watcher *lookout)
{
    struct session *session = CONTAINER_OF(lookout, struct session, followers.lookout);
    struct followers *followers = &session->followers;
    uint64_t news = news_of(session);
    if (news != followers->news_seen) {
        followers->news_seen = news;
        watcher_list_call(&followers->list);
    }
    if (LIST_EMPTY(&followers->list.watchers))
        watcher_stop(lookout);
}

void followers_add(struct session *session, struct watcher *watcher)
{
    watcher_start(&session->followers.lookout, look_out);
    watcher_move(watcher, &session->followers.list);
}

/*
 * Streams that have sent all of a session's log. One watcher looks out for them all, so that what happens in one
 * session costs the clients of the others nothing. For the loop's thread.
 */
#ifndef SERVER_SESSIONS_FOLLOWERS_H
#define SERVER_SESSIONS_FOLLOWERS_H

#include "server/base/loop.h"

struct session;

struct followers {
    struct watcher_list list;
    struct watcher lookout; /* stop it before the session goes */
    uint64_t news_seen;
};

/* For a watcher that has been started, and has then found nothing: it is called only when the session has news. */
void followers_add(struct session *session, struct watcher *watcher);

#endif

/* The server's libuv loop, and waiting on it for the state to change. Only loop_announce_change is for other threads.
 */
#ifndef SERVER_BASE_LOOP_H
#define SERVER_BASE_LOOP_H

#include <sys/queue.h>
#include <uv.h>

#include "proto/basics.h"

uv_loop_t *loop_get(void);
void loop_open(void);

/* libuv starts its pool at the first work, and aborts if it gets no threads. This has that happen now. */
void loop_start_workers(void);

/* Finishes closing the handles that were given up. */
void loop_close(void);

/* Closes and frees a handle that was allocated by itself. NULL is ignored. */
void loop_discard(void *handle);

uv_poll_t *loop_watch_fd(int fd, int events, uv_poll_cb callback, void *data);
uv_timer_t *loop_create_timer(void *data);
void loop_start_timer(uv_timer_t *timer, uv_timer_cb callback, int64_t delay);

/* Something that waits for events, an agent's answer or a session's end. It is called with no lock held. */
struct watcher {
    LIST_ENTRY(watcher) link;
    void (*changed)(struct watcher *watcher);
    struct watcher_list *list; /* NULL unless it is watching */
    uv_timer_t *timer;
};

struct watcher_list {
    LIST_HEAD(, watcher) watchers;
    struct watcher *next_to_call;
};

/* Calls `changed` after each announced change, until watcher_stop. Look at the state after this call, not before. */
void watcher_start(struct watcher *watcher, void (*changed)(struct watcher *watcher));

/* Has a watcher called with that list alone, whose keeper watches for all of them. NULL puts it back with the rest. */
void watcher_move(struct watcher *watcher, struct watcher_list *list);
void watcher_list_call(struct watcher_list *list);

/* Also calls it once after `delay`, in place of any delay that was set before. */
void watcher_wake_after(struct watcher *watcher, int64_t delay);
void watcher_stop(struct watcher *watcher);

void loop_announce_change(void);

#endif

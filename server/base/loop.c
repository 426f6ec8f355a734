#include "server/base/loop.h"

#include "proto/atomics.h"
#include "server/base/allocate.h"

static uv_loop_t loop;
static uv_async_t change;
static LIST_HEAD(, watcher) watchers;
static size_t watcher_count; /* also read by other threads, which need not wake the loop for nobody */
static struct watcher *next_to_call;

static void call_watchers(uv_async_t *handle)
{
    (void)handle;
    for (struct watcher *watcher = LIST_FIRST(&watchers); watcher; watcher = next_to_call) {
        next_to_call = LIST_NEXT(watcher, link);
        watcher->changed(watcher);
    }
}

uv_loop_t *loop_get(void)
{
    return &loop;
}

void loop_open(void)
{
    if (uv_loop_init(&loop) != 0 || uv_async_init(&loop, &change, call_watchers) != 0)
        out_of_memory();
}

void loop_close(void)
{
    uv_close((uv_handle_t *)&change, NULL);
    uv_run(&loop, UV_RUN_NOWAIT);
    uv_loop_close(&loop);
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

void loop_discard(void *handle)
{
    if (handle)
        uv_close(handle, free_handle);
}

uv_poll_t *loop_watch_fd(int fd, int events, uv_poll_cb callback, void *data)
{
    uv_poll_t *poll = allocate(sizeof *poll);
    if (uv_poll_init(&loop, poll, fd) != 0) {
        free(poll);
        return NULL;
    }
    poll->data = data;
    uv_poll_start(poll, events, callback);
    return poll;
}

uv_timer_t *loop_create_timer(void *data)
{
    uv_timer_t *timer = allocate(sizeof *timer);
    uv_timer_init(&loop, timer);
    timer->data = data;
    return timer;
}

void loop_start_timer(uv_timer_t *timer, uv_timer_cb callback, int64_t delay)
{
    /* The loop's clock is coarse and may be stale, and a timer must not come early. */
    uv_update_time(&loop);
    uv_timer_start(timer, callback, (uint64_t)(MAX(delay, 0) / MILLISECOND + 2), 0);
}

void watcher_start(struct watcher *watcher, void (*changed)(struct watcher *watcher))
{
    watcher->changed = changed;
    if (watcher->watching)
        return;
    watcher->watching = true;
    LIST_INSERT_HEAD(&watchers, watcher, link);
    fetch_add(&watcher_count, 1);
}

static void wake_watcher(uv_timer_t *timer)
{
    struct watcher *watcher = timer->data;
    watcher->changed(watcher);
}

void watcher_wake_after(struct watcher *watcher, int64_t delay)
{
    if (!watcher->timer)
        watcher->timer = loop_create_timer(watcher);
    loop_start_timer(watcher->timer, wake_watcher, delay);
}

void watcher_stop(struct watcher *watcher)
{
    loop_discard(watcher->timer);
    watcher->timer = NULL;
    if (!watcher->watching)
        return;
    if (next_to_call == watcher)
        next_to_call = LIST_NEXT(watcher, link);
    watcher->watching = false;
    LIST_REMOVE(watcher, link);
    fetch_sub(&watcher_count, 1);
}

void loop_announce_change(void)
{
    /* A read-modify-write: either it sees the new watcher, or that watcher sees the change. */
    if (fetch_add(&watcher_count, 0) > 0)
        uv_async_send(&change);
}

#include "server/base/loop.h"

#include "proto/atomics.h"
#include "server/base/allocate.h"

static uv_loop_t loop;
static uv_async_t change;
static struct watcher_list everyone;
static size_t watcher_count; /* also read by other threads, which need not wake the loop for nobody */

void watcher_list_call(struct watcher_list *list)
{
    for (struct watcher *watcher = LIST_FIRST(&list->watchers); watcher; watcher = list->next_to_call) {
        list->next_to_call = LIST_NEXT(watcher, link);
        watcher->changed(watcher);
    }
}

static void call_watchers(uv_async_t *handle)
{
    (void)handle;
    watcher_list_call(&everyone);
}

uv_loop_t *loop_get(void)
{
    return &loop;
}

static void do_nothing(uv_work_t *work)
{
    (void)work;
}

void loop_start_workers(void)
{
    static uv_work_t first_work;
    uv_queue_work(&loop, &first_work, do_nothing, NULL);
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

static void leave_list(struct watcher *watcher)
{
    if (watcher->list->next_to_call == watcher)
        watcher->list->next_to_call = LIST_NEXT(watcher, link);
    LIST_REMOVE(watcher, link);
    watcher->list = NULL;
}

void watcher_move(struct watcher *watcher, struct watcher_list *list)
{
    list = list ? list : &everyone;
    if (watcher->list == list)
        return;
    if (watcher->list)
        leave_list(watcher);
    else
        fetch_add(&watcher_count, 1);
    watcher->list = list;
    LIST_INSERT_HEAD(&list->watchers, watcher, link);
}

void watcher_start(struct watcher *watcher, void (*changed)(struct watcher *watcher))
{
    watcher->changed = changed;
    watcher_move(watcher, NULL);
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
    if (!watcher->list)
        return;
    leave_list(watcher);
    fetch_sub(&watcher_count, 1);
}

void loop_announce_change(void)
{
    /* A read-modify-write: either it sees the new watcher, or that watcher sees the change. */
    if (fetch_add(&watcher_count, 0) > 0)
        uv_async_send(&change);
}

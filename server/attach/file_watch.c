#include "server/attach/file_watch.h"

#include <errno.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "server/base/state_lock.h"
#include "server/processes/target.h"

static LIST_HEAD(, file_watch) watches;
static int notifier = -1;
static int notifier_failure; /* an errno, while there is none */
static uv_poll_t *notifier_poll;

static void pass_on(const struct inotify_event *event)
{
    struct file_watch *watch;
    LIST_FOREACH (watch, &watches, entry) {
        bool is_its = watch->number == event->wd && (!watch->name || (event->len && !strcmp(watch->name, event->name)));
        if (is_its || (event->mask & IN_Q_OVERFLOW))
            uv_async_send(watch->signal);
    }
}

static void on_readable(uv_poll_t *poll, int status, int flags)
{
    (void)poll, (void)status, (void)flags;
    _Alignas(struct inotify_event) char events[16 * KIB];
    ssize_t size = read(notifier, events, sizeof events);
    WITH_STATE_LOCK;
    for (ssize_t offset = 0; offset < size;) {
        const struct inotify_event *event = (const void *)(events + offset);
        pass_on(event);
        offset += (ssize_t)(sizeof *event + event->len);
    }
}

void file_watches_open(void)
{
    if (notifier >= 0)
        return;
    notifier = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (notifier < 0)
        notifier_failure = errno;
    else
        notifier_poll = loop_watch_fd(notifier, UV_READABLE, on_readable, NULL);
}

bool file_watch_start(struct file_watch *watch, int fd)
{
    if (notifier < 0) {
        errno = notifier_failure;
        return false;
    }
    uint32_t mask = watch->name ? IN_CREATE | IN_MOVED_TO : IN_MODIFY | IN_ATTRIB | IN_MOVE_SELF;
    int number = inotify_add_watch(notifier, descriptor_path(fd).text, mask);
    if (number < 0)
        return false;
    if (number == watch->number)
        return true;
    file_watch_stop(watch);
    watch->number = number;
    LIST_INSERT_HEAD(&watches, watch, entry);
    return true;
}

void file_watch_stop(struct file_watch *watch)
{
    int number = watch->number;
    if (number == 0)
        return;
    watch->number = 0;
    LIST_REMOVE(watch, entry);
    /* Those that watch one folder share a number. */
    const struct file_watch *other;
    LIST_FOREACH (other, &watches, entry)
        if (other->number == number)
            return;
    inotify_rm_watch(notifier, number);
}

void file_watches_close(void)
{
    if (notifier < 0)
        return;
    loop_discard(notifier_poll);
    close(notifier);
    notifier = -1;
}

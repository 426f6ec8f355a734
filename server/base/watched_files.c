#include "server/base/watched_files.h"

#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "server/base/allocate.h"
#include "server/base/log.h"
#include "server/base/loop.h"

struct watched_file {
    const char *path;
    file_changed *changed;
    int folder_watch;
    int own_watch; /* sees writes through a link or a bind mount, which its folder does not */
    bool has_changed;
};

static ARRAY_OF(struct watched_file) files;
static int inotify_fd = -1;
static uv_poll_t *inotify_poll;

static bool watch(struct watched_file *file)
{
    AUTO_FREE char *copy = copy_string(file->path);
    file->own_watch = inotify_add_watch(inotify_fd, file->path, IN_CLOSE_WRITE | IN_MASK_ADD);
    file->folder_watch = inotify_add_watch(inotify_fd, dirname(copy), IN_CREATE | IN_MOVED_TO | IN_CLOSE_WRITE);
    return file->folder_watch >= 0;
}

/* Kubernetes replaces all the files of a secret at once, by renaming a link called "..data". */
static bool concerns(const struct watched_file *file, const struct inotify_event *event)
{
    const char *slash = strrchr(file->path, '/'), *name = slash ? slash + 1 : file->path;
    if (event->len == 0)
        return (event->mask & IN_Q_OVERFLOW) || (event->wd == file->own_watch && (event->mask & IN_CLOSE_WRITE));
    return event->wd == file->folder_watch && (strcmp(event->name, name) == 0 || strcmp(event->name, "..data") == 0);
}

/* Files that share a function, as a certificate and its key do, get one call. */
static void report_changes(void)
{
    for (size_t i = 0; i < files.count; i++) {
        file_changed *changed = files.items[i].changed;
        if (!files.items[i].has_changed)
            continue;
        for (size_t other = 0; other < files.count; other++) {
            if (files.items[other].changed == changed) {
                files.items[other].has_changed = false;
                watch(&files.items[other]);
            }
        }
        changed();
    }
}

void watched_files_poll(void)
{
    _Alignas(struct inotify_event) char bytes[16 * KIB];
    ssize_t size = inotify_fd < 0 ? 0 : read(inotify_fd, bytes, sizeof bytes);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const void *)(bytes + at);
        for (size_t i = 0; i < files.count; i++)
            files.items[i].has_changed |= concerns(&files.items[i], event);
        at += (ssize_t)(sizeof *event + event->len);
    }
    report_changes();
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    (void)poll, (void)status, (void)events;
    watched_files_poll();
}

void watched_files_set(file_changed *changed, const char *const *paths, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < files.count; i++)
        if (files.items[i].changed != changed)
            files.items[kept++] = files.items[i];
    files.count = kept;
    for (const char *const *path = paths; path < paths + count; path++) {
        if (!*path)
            continue;
        if (inotify_fd < 0) {
            inotify_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
            inotify_poll = inotify_fd < 0 ? NULL : loop_watch_fd(inotify_fd, UV_READABLE, on_ready, NULL);
        }
        ARRAY_APPEND(&files, ((struct watched_file){.path = *path, .changed = changed}));
        if (inotify_fd < 0 || !watch(&files.items[files.count - 1]))
            log_warning("cannot watch %s: %s; send SIGHUP when it has changed", *path, strerror(errno));
    }
}

void watched_files_close(void)
{
    loop_discard(inotify_poll);
    inotify_poll = NULL;
    if (inotify_fd >= 0)
        close(inotify_fd);
    inotify_fd = -1;
    files.count = 0;
}

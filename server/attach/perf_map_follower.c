#include "server/attach/perf_map_follower.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/attach/file_watch.h"
#include "server/base/buffer.h"

#define FOLDER "/tmp"
#define BYTES_PER_TURN (128 * KIB)

/* So many of the last bytes are read again, which tells a file that grew from one that was rewritten. */
#define REMEMBERED_BYTES 256

struct perf_map_follower {
    const struct target *target;
    struct process *process;
    struct perf_map_listener listener;
    char name[32];
    char path[40];
    struct file_watch folder_watch;  /* only while the name leads to no file that is followed */
    struct file_watch refused_watch; /* likewise, on the file that it leads to */
    struct file_watch file_watch;

    int file;
    bool is_held;
    uint64_t offset;
    uint64_t old_bytes; /* that were there at attaching */
    size_t remembered;
    char last_bytes[REMEMBERED_BYTES];
    struct perf_map_parser parser;
};

static void take_line(void *context, const struct perf_map_line *line)
{
    struct perf_map_follower *follower = context;
    follower->listener.take(follower->listener.context, line, follower->offset < follower->old_bytes);
}

static void start_over(struct perf_map_follower *follower)
{
    if (follower->offset > 0)
        follower->listener.forget(follower->listener.context);
    follower->offset = follower->old_bytes = follower->remembered = 0;
    follower->parser = (struct perf_map_parser){.take = take_line, .context = follower};
}

static void watch(struct perf_map_follower *follower, struct file_watch *watch, int fd)
{
    if (!file_watch_start(watch, fd))
        process_warn(follower->process, "%s is read only on lookups, since inotify failed: %s", follower->path,
                     strerror(errno));
}

/* Anyone may put anything in /tmp, and the server may have more rights than they have. */
static const char *objection_to(const struct perf_map_follower *follower, const struct stat *file)
{
    int64_t written_at = file->st_mtim.tv_sec * SECOND + file->st_mtim.tv_nsec;
    return S_ISLNK(file->st_mode)                      ? "is a symbolic link"
           : !S_ISREG(file->st_mode)                   ? "is not a regular file"
           : file->st_uid != follower->target->uid     ? "belongs to another user"
           : file->st_nlink > 1                        ? "has several hard links"
           : written_at < follower->target->started_at ? "is older than the process"
                                                       : NULL;
}

static bool is_followed(const struct perf_map_follower *follower, const struct stat *file)
{
    struct stat followed;
    return follower->file >= 0 && fstat(follower->file, &followed) == 0 && followed.st_dev == file->st_dev &&
           followed.st_ino == file->st_ino;
}

/* Takes `found`, an O_PATH descriptor. Returns whether that file is now followed. */
static bool follow(struct perf_map_follower *follower, int found)
{
    struct stat file;
    bool known = fstat(found, &file) == 0, followed = known && is_followed(follower, &file);
    if (known && !followed) {
        /* One that is refused may yet be written anew, or change hands. */
        if (S_ISREG(file.st_mode) && file_watch_start(&follower->refused_watch, found))
            fstat(found, &file);
        const char *objection = objection_to(follower, &file);
        int fd = objection ? -1 : open(descriptor_path(found).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        followed = fd >= 0;
        if (followed) {
            if (follower->file >= 0)
                close(follower->file);
            follower->file = fd;
            start_over(follower);
            watch(follower, &follower->file_watch, fd);
        } else {
            process_warn(follower->process, "%s is ignored while it %s%s", follower->path,
                         objection ? objection : "cannot be opened: ", objection ? "" : strerror(errno));
        }
    }
    if (followed)
        file_watch_stop(&follower->refused_watch);
    close(found);
    return followed;
}

static bool follow_by_name(struct perf_map_follower *follower)
{
    int found = target_find(follower->target, follower->path, 0);
    if (found < 0 && errno != ENOENT)
        process_warn(follower->process, "cannot look for %s: %s", follower->path, strerror(errno));
    return found >= 0 && follow(follower, found);
}

/* A file that was removed is still read until another takes its name: its writer may have it open. */
static void look_for_file(struct perf_map_follower *follower)
{
    if (follower->is_held || follow_by_name(follower)) {
        file_watch_stop(&follower->folder_watch);
        return;
    }
    int folder = follower->folder_watch.number ? -1 : target_find(follower->target, FOLDER, O_DIRECTORY);
    if (folder < 0)
        return;
    watch(follower, &follower->folder_watch, folder);
    close(folder);
    follow_by_name(follower); /* it may have come just before the watch */
}

static void note_old_bytes(struct perf_map_follower *follower)
{
    struct stat file;
    if (follower->file >= 0 && follower->offset == 0 && fstat(follower->file, &file) == 0)
        follower->old_bytes = (uint64_t)file.st_size;
}

bool perf_map_follower_use_held(struct perf_map_follower *follower)
{
    int found = target_find_held(follower->target, follower->name);
    follower->is_held = found >= 0 && follow(follower, found);
    if (follower->is_held)
        note_old_bytes(follower);
    return follower->is_held;
}

struct perf_map_follower *perf_map_follower_create(const struct target *target, struct process *process,
                                                   struct perf_map_listener listener, uv_async_t *signal)
{
    struct perf_map_follower *follower = allocate(sizeof *follower);
    *follower = (struct perf_map_follower){
        .target = target,
        .process = process,
        .listener = listener,
        .folder_watch = {.signal = signal, .name = follower->name},
        .refused_watch = {.signal = signal},
        .file_watch = {.signal = signal},
        .file = -1,
    };
    snprintf(follower->name, sizeof follower->name, "perf-%u.map", target->inner_pid);
    snprintf(follower->path, sizeof follower->path, FOLDER "/perf-%u.map", target->inner_pid);
    file_watches_open();
    look_for_file(follower);
    note_old_bytes(follower);
    return follower;
}

static void report(const struct perf_map_follower *follower)
{
    const struct perf_map_parser *parser = &follower->parser;
    follower->process->perf_map =
        (struct perf_map_progress){true, parser->lines, parser->unreadable, parser->length > 0};
    if (parser->unreadable > 0)
        process_warn(follower->process, "%s: line %llu is the first that is not \"START SIZE NAME\" in hexadecimal",
                     follower->path, (unsigned long long)parser->first_unreadable);
}

bool perf_map_follower_read(struct perf_map_follower *follower)
{
    look_for_file(follower);
    if (follower->file < 0)
        return true;
    static char bytes[REMEMBERED_BYTES + BYTES_PER_TURN];
    size_t old = follower->remembered;
    ssize_t size = pread(follower->file, bytes, old + BYTES_PER_TURN, (off_t)(follower->offset - old));
    if (size < 0) {
        process_warn(follower->process, "cannot read %s: %s", follower->path, strerror(errno));
        return true;
    }
    if ((size_t)size < old || memcmp(bytes, follower->last_bytes, old) != 0) {
        start_over(follower);
        return perf_map_follower_read(follower);
    }
    size_t fresh = (size_t)size - old;
    perf_map_parser_feed(&follower->parser, bytes + old, fresh);
    follower->offset += fresh;
    follower->remembered = MIN((size_t)size, REMEMBERED_BYTES);
    memcpy(follower->last_bytes, bytes + size - follower->remembered, follower->remembered);
    report(follower);
    if (fresh == BYTES_PER_TURN)
        uv_async_send(follower->file_watch.signal);
    return fresh < BYTES_PER_TURN;
}

void perf_map_follower_destroy(struct perf_map_follower *follower)
{
    if (follower->file >= 0) {
        /* Unless it is only the reading that stops here, in the middle of a line. */
        char next;
        if (target_has_exited(follower->target) && pread(follower->file, &next, 1, (off_t)follower->offset) == 0)
            perf_map_parser_finish(&follower->parser);
        report(follower);
        close(follower->file);
    }
    file_watch_stop(&follower->folder_watch);
    file_watch_stop(&follower->refused_watch);
    file_watch_stop(&follower->file_watch);
    free(follower);
}

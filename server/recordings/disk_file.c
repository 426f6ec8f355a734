#include "server/recordings/disk_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/base/allocate.h"
#include "server/recordings/store.h"

/* The kernel is told to write this much at a time, so that closing has little left to wait for. */
#define FLUSH_BYTES (8 * MIB)
#define MAX_ALLOCATION_STEP (8 * MIB)

static bool fail_with(int cause, const char *path, struct error *error)
{
    if (cause == ENOSPC || cause == EDQUOT)
        return fail(error, ERROR_NO_ROOM, "the disk is full: cannot write %.400s: %s", path, strerror(cause));
    return fail(error, ERROR_SYSTEM, "cannot write %.400s: %s", path, strerror(cause));
}

bool disk_file_create(struct disk_file *file, char *path, struct error *error)
{
    AUTO_FREE char *folder = copy_string(path);
    bool has_folder = mkdir(dirname(folder), 0700) == 0 || errno == EEXIST;
    int fd = has_folder ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    *file = (struct disk_file){fd < 0 ? NULL : path, fd, .size = 0};
    if (fd >= 0)
        return true;
    fail_with(errno, path, error);
    free(path);
    return false;
}

/* Returns 0 or an errno. A file system that cannot set room aside is written to all the same. */
static int set_aside(struct disk_file *file, uint64_t end)
{
    if (end <= file->allocated)
        return 0;
    for (uint64_t extra = MIN(end / 8, MAX_ALLOCATION_STEP);; extra = 0) {
        off_t length = (off_t)(end + extra - file->allocated);
        if (fallocate(file->fd, FALLOC_FL_KEEP_SIZE, (off_t)file->allocated, length) == 0 ||
            (errno != ENOSPC && errno != EDQUOT)) {
            file->allocated = end + extra;
            return 0;
        }
        if (extra == 0)
            return errno;
    }
}

static int write_all(const struct disk_file *file, const struct buffer *bytes)
{
    for (size_t done = 0; done < bytes->length;) {
        ssize_t written = pwrite(file->fd, bytes->bytes + done, bytes->length - done, (off_t)(file->size + done));
        if (written < 0 && errno != EINTR) {
            int cause = errno;
            return ftruncate(file->fd, (off_t)file->size) == 0 ? cause : errno;
        }
        done += (size_t)MAX(written, 0);
    }
    return 0;
}

bool disk_file_append(struct disk_file *file, const struct buffer *bytes, uint64_t reserve, struct error *error)
{
    int cause = reserve ? set_aside(file, file->size + bytes->length + reserve) : 0;
    cause = cause ? cause : write_all(file, bytes);
    if (cause)
        return fail_with(cause, file->path, error);
    file->size += bytes->length;
    store_count((int64_t)bytes->length);
    if (file->size - file->flushed >= FLUSH_BYTES) {
        uint64_t end = file->size / FLUSH_BYTES * FLUSH_BYTES;
        sync_file_range(file->fd, (off_t)file->flushed, (off_t)(end - file->flushed), SYNC_FILE_RANGE_WRITE);
        file->flushed = end;
    }
    return true;
}

static void sync_folder_of(char *path)
{
    int fd = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return;
    fsync(fd);
    close(fd);
}

bool disk_file_close(struct disk_file *file, bool sync, struct error *error)
{
    if (!file->path)
        return true;
    /* This gives back what was set aside. */
    bool sound = ftruncate(file->fd, (off_t)file->size) == 0 && (!sync || fdatasync(file->fd) == 0);
    if (!sound && error)
        fail_with(errno, file->path, error);
    close(file->fd);
    if (sync)
        sync_folder_of(file->path);
    free(file->path);
    *file = (struct disk_file){0};
    return sound;
}

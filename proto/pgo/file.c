#include "proto/pgo/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static int read_open_file(struct pgo_profile *profile, int fd, const char **reason)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode)) {
        *reason = "it is not a regular file";
        return -EINVAL;
    }
    size_t size = (size_t)status.st_size, done = 0;
    if (size > PGO_FILE_MAX_BYTES)
        return -EFBIG;
    char *bytes = pgo_profile_keep(profile, size);
    if (!bytes)
        return -ENOMEM;
    for (ssize_t got; done < size && (got = read(fd, bytes + done, size - done)) != 0;) {
        if (got < 0 && errno != EINTR)
            return -errno;
        done += (size_t)MAX(got, 0);
    }
    return pgo_decode(profile, bytes, done, reason);
}

int pgo_file_read(struct pgo_profile *profile, const char *path, const char **reason)
{
    /* Opening a pipe would otherwise wait for a writer. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return -errno;
    int error = read_open_file(profile, fd, reason);
    close(fd);
    return error;
}

static int write_all(int fd, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return -errno;
        done += (size_t)MAX(written, 0);
    }
    return fsync(fd) < 0 ? -errno : 0;
}

static int replace(const char *path, mode_t mode, const void *bytes, size_t size)
{
    char temporary[PATH_MAX];
    if (snprintf(temporary, sizeof temporary, "%s.%d.%llx.tmp", path, (int)gettid(),
                 (long long)time_now(CLOCK_REALTIME)) >= PATH_MAX)
        return -ENAMETOOLONG;
    int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return -errno;
    int error = write_all(fd, bytes, size);
    close(fd);
    if (!error && rename(temporary, path) < 0)
        error = -errno;
    if (error)
        unlink(temporary);
    return error;
}

int pgo_file_write(const char *path, const void *bytes, size_t size)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return replace(path, 0666, bytes, size);
    if (!S_ISREG(status.st_mode))
        return -EINVAL;
    /* A link stays a link. */
    char target[PATH_MAX];
    return realpath(path, target) ? replace(target, status.st_mode & 0777, bytes, size) : -errno;
}

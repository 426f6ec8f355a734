#include "server/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "proto/socket_path.h"
#include "server/base/allocate.h"

bool files_make_parents(const char *path, mode_t mode, struct error *error)
{
    AUTO_FREE char *folder = copy_string(path);
    for (char *slash = folder[0] ? strchr(folder + 1, '/') : NULL; slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (access(folder, F_OK) < 0 && mkdir(folder, mode) < 0 && errno != EEXIST)
            return fail(error, ERROR_SYSTEM, "cannot make the folder %s: %s", folder, strerror(errno));
        *slash = '/';
    }
    return true;
}

bool files_make_private_parent(const char *path, struct error *error)
{
    if (!files_make_parents(path, 0700, error))
        return false;
    AUTO_FREE char *copy = copy_string(path);
    const char *folder = dirname(copy);
    struct stat status;
    return (lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
            !(status.st_mode & (S_IWGRP | S_IWOTH))) ||
           fail(error, ERROR_SYSTEM, "%s is not a folder that only this user can write to; remove it", folder);
}

static bool remove_stale_socket(const struct sockaddr_un *address, int type, struct error *error)
{
    const char *path = address->sun_path;
    struct stat status;
    if (lstat(path, &status) < 0)
        return true;
    if (!S_ISSOCK(status.st_mode))
        return fail(error, ERROR_CONFLICT, "%s exists and is not a socket", path);
    int probe = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool stale = connect(probe, (const void *)address, sizeof *address) < 0 && errno == ECONNREFUSED;
    close(probe);
    if (!stale)
        return fail(error, ERROR_CONFLICT, "%s is already in use: a running program listens on it", path);
    return unlink(path) == 0 ||
           fail(error, ERROR_SYSTEM, "cannot replace the stale socket %s: %s", path, strerror(errno));
}

int files_listen(const char *path, int type, mode_t mode, struct error *error)
{
    struct sockaddr_un address;
    if (!socket_address_of(path, &address)) {
        error_set(error, ERROR_INVALID, "the socket path is too long (at most %zu bytes): %s", SOCKET_PATH_BYTES - 1,
                  path);
        return -1;
    }
    if (!remove_stale_socket(&address, type, error))
        return -1;
    int fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && bind(fd, (const void *)&address, sizeof address) == 0 && chmod(path, mode) == 0 &&
        listen(fd, SOMAXCONN) == 0)
        return fd;
    error_set(error, ERROR_SYSTEM, "cannot listen on %s: %s", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}

static bool read_all(int fd, const char *path, size_t limit, struct buffer *text, struct error *error)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return fail(error, ERROR_INVALID, "%.300s is not a regular file", path);
    /* One block, so that a secret leaves no copy behind. */
    buffer_reserve(text, limit + 2);
    for (size_t end = text->length + limit + 1; text->length < end;) {
        ssize_t size = read(fd, text->bytes + text->length, end - text->length);
        if (size <= 0)
            return size == 0 || fail(error, ERROR_SYSTEM, "cannot read %.300s: %s", path, strerror(errno));
        text->length += (size_t)size;
    }
    return fail(error, ERROR_INVALID, "%.300s is larger than %zu bytes", path, limit);
}

bool files_read_small(const char *path, size_t limit, struct buffer *text, struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fail(error, errno == ENOENT ? ERROR_NOT_FOUND : ERROR_SYSTEM, "cannot read %.300s: %s", path,
                    strerror(errno));
    bool is_whole = read_all(fd, path, limit, text, error);
    close(fd);
    return is_whole;
}

int64_t files_sealed_size(int memfd)
{
    int seals = fcntl(memfd, F_GET_SEALS);
    struct stat status;
    struct statfs file_system;
    /* Pages that could be cut off, or huge ones that could run out, would bring the server a SIGBUS. */
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstatfs(memfd, &file_system) < 0 || file_system.f_type != TMPFS_MAGIC)
        return -1;
    return fstat(memfd, &status) < 0 ? -1 : status.st_size;
}

#include "server/base/files.h"

#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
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

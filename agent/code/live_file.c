#include "agent/code/live_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/settings.h"

/* Returns NULL, or why the file is not to be written. */
static const char *open_safely(struct live_file *file)
{
    long fd = syscall(SYS_openat, AT_FDCWD, file->path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    int error = owned_fd_adopt(&file->fd, (int)fd);
    if (error)
        return error == -ELOOP ? "it is a symbolic link" : strerror(-error);
    struct stat status;
    if (fstat(file->fd.number, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
        status.st_nlink == 1)
        return NULL;
    owned_fd_close(&file->fd);
    return "it is not a plain file of this user's, with one name";
}

bool live_file_create(struct live_file *file, const char *folder, const char *prefix, const char *suffix)
{
    if (file->active)
        owned_fd_close(&file->fd);
    int length = snprintf(file->path, sizeof file->path, "%s/%s%d%s", folder, prefix, (int)getpid(), suffix);
    const char *refusal = (size_t)length < sizeof file->path ? open_safely(file) : "the path is too long";
    file->active = !refusal;
    if (refusal)
        settings_warn("%.100s is not written: %s", file->path, refusal);
    return file->active && live_file_resize(file, 0);
}

/* -1 if the file may not reach `end`. If the host has closed the descriptor, the file is opened again. */
static int descriptor_for(struct live_file *file, uint64_t end)
{
    if (end > host_file_size_limit())
        return -1;
    if (owned_fd_get(&file->fd) < 0 && open_safely(file) != NULL)
        file->active = false;
    return file->active ? file->fd.number : -1;
}

bool live_file_write(struct live_file *file, uint64_t offset, const void *bytes, size_t size)
{
    int fd = descriptor_for(file, offset + size);
    return fd >= 0 && syscall(SYS_pwrite64, fd, bytes, size, offset) == (long)size;
}

bool live_file_append(struct live_file *file, const void *bytes, size_t size)
{
    bool written = live_file_write(file, file->size, bytes, size);
    if (written)
        file->size += size;
    else
        live_file_resize(file, file->size);
    return written;
}

bool live_file_resize(struct live_file *file, uint64_t size)
{
    int fd = descriptor_for(file, size);
    if (fd < 0 || ftruncate(fd, (off_t)size) < 0)
        return false;
    file->size = size;
    return true;
}

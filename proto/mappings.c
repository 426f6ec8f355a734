#include "proto/mappings.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define DELETED_SUFFIX " (deleted)"

/* Reads a number, and steps over the separator after it. */
static uint64_t take_number(char **text, int base)
{
    uint64_t number = strtoull(*text, text, base);
    *text += **text != '\0';
    return number;
}

/* Loaders map code privately. What is shared and executable is a JIT's second view of its heap. */
static bool parse_line(char *line, struct mapping *mapping)
{
    mapping->start = take_number(&line, 16);
    mapping->end = take_number(&line, 16);
    if (strnlen(line, 5) < 5 || line[2] != 'x' || line[3] != 'p')
        return false;
    line += 5;
    mapping->file_offset = take_number(&line, 16);
    unsigned device_major = (unsigned)take_number(&line, 16), device_minor = (unsigned)take_number(&line, 16);
    mapping->device = makedev(device_major, device_minor);
    mapping->inode = take_number(&line, 10);
    line += strspn(line, " ");

    size_t length = strlen(line), suffix = strlen(DELETED_SUFFIX);
    bool deleted = length > suffix && strcmp(line + length - suffix, DELETED_SUFFIX) == 0;
    mapping->flags = deleted ? MAPPING_DELETED : 0;
    length = MIN(length - (deleted ? suffix : 0), sizeof mapping->path - 1);
    *(char *)mempcpy(mapping->path, line, length) = '\0';
    return line[0] == '/' || strcmp(line, VDSO_PATH) == 0;
}

int mapping_read(struct mapping_reader *reader, int maps, struct mapping *mapping)
{
    for (;;) {
        char *line = reader->text + reader->next, *end = memchr(line, '\n', reader->length - reader->next);
        if (end) {
            bool whole = !reader->in_long_line;
            *end = '\0';
            reader->next = (size_t)(end + 1 - reader->text);
            reader->in_long_line = false;
            if (whole && parse_line(line, mapping))
                return 1;
            continue;
        }
        reader->length -= reader->next;
        reader->next = 0;
        memmove(reader->text, line, reader->length);
        if (reader->length == sizeof reader->text) {
            reader->length = 0;
            reader->in_long_line = true;
        }
        long size = syscall(SYS_read, maps, reader->text + reader->length, sizeof reader->text - reader->length);
        if (size <= 0)
            return size < 0 ? -errno : 0;
        reader->length += (size_t)size;
    }
}

static int open_if_mapped(int folder, const char *path, const struct mapping *mapping, bool any_device)
{
    int fd = (int)syscall(SYS_openat, folder, path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_ino == mapping->inode &&
                   (any_device || status.st_dev == mapping->device)))
        return fd;
    syscall(SYS_close, fd);
    return -1;
}

/* On overlayfs and btrfs, `maps` and stat(2) give different devices. There the inode must do, with the path. */
int mapping_find_file(int folder, const struct mapping *mapping)
{
    if (mapping->path[0] != '/')
        return -1;
    char path[sizeof "root" + PATH_MAX];
    snprintf(path, sizeof path, "root%s", mapping->path);
    int fd = open_if_mapped(folder, path, mapping, !(mapping->flags & MAPPING_DELETED));
    if (fd >= 0)
        return fd;

    /* These two reach a deleted file. The first takes privilege. */
    snprintf(path, sizeof path, "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
    fd = open_if_mapped(folder, path, mapping, true);
    if (fd >= 0)
        return fd;
    ssize_t length = readlinkat(folder, "exe", path, sizeof path - 1);
    path[MAX(length, 0)] = '\0';
    fd = open_if_mapped(folder, "exe", mapping, strncmp(path, mapping->path, strlen(mapping->path)) == 0);

    /* Seen from outside a chroot, the path begins at the reader's root. */
    return fd >= 0 ? fd : open_if_mapped(AT_FDCWD, mapping->path, mapping, false);
}

int reopen_for_reading(int fd)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/thread-self/fd/%d", fd);
    return (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

#include "server/processes/target.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "server/base/allocate.h"
#include "server/base/buffer.h"

#define MAX_PROC_FILE_BYTES (2 * MIB)
#define START_TIME_FIELD 22

/* A runtime opens its perf map as it starts, or when told to, and so gets the lowest number that is free. */
#define MAX_DESCRIPTORS_SEARCHED 4096

/* Files are stamped by a coarse clock, and a process's start is given in ticks. */
#define CLOCK_SLACK (50 * MILLISECOND)

const char *target_read(const struct target *target, const char *name, struct buffer *text)
{
    int fd = openat(target->folder, name, O_RDONLY | O_CLOEXEC);
    text->length = 0;
    for (ssize_t size; fd >= 0 && text->length < MAX_PROC_FILE_BYTES &&
                       (size = read(fd, buffer_reserve(text, 16 * KIB), 16 * KIB)) > 0;)
        text->length += (size_t)size;
    if (fd >= 0)
        close(fd);
    return buffer_text(text);
}

unsigned long target_last_number(const char *status, const char *label, unsigned long otherwise)
{
    const char *line = strstr(status, label);
    if (!line)
        return otherwise;
    const char *end = strchrnul(line + 1, '\n'), *tab = memrchr(line, '\t', (size_t)(end - line));
    return tab ? strtoul(tab, NULL, 10) : otherwise;
}

static void read_identity(struct target *target)
{
    AUTO_BUFFER text = {0};
    const char *status = target_read(target, "status", &text);
    target->inner_pid = (uint32_t)target_last_number(status, "\nNSpid:", (unsigned long)target->pid);
    target->uid = (uid_t)target_last_number(status, "\nUid:", (uid_t)-1);

    /* The second field is a name in parentheses, which may hold anything. */
    const char *field = strrchr(target_read(target, "stat", &text), ')');
    for (int number = 2; field && number < START_TIME_FIELD; number++)
        field = strchr(field + 1, ' ');
    target->start_ticks = field ? strtoull(field, NULL, 10) : 0;
    target->started_at = time_now(CLOCK_REALTIME) - time_now(CLOCK_BOOTTIME) - CLOCK_SLACK +
                         (int64_t)target->start_ticks * (SECOND / sysconf(_SC_CLK_TCK));

    const char *program = target_read(target, "cmdline", &text), *slash = strrchr(program, '/');
    program = slash ? slash + 1 : program;
    if (!program[0])
        program = target_read(target, "comm", &text);
    snprintf(target->name, sizeof target->name, "%.*s", (int)strcspn(program, "\n"), program);
}

static bool explain(pid_t pid, int code, struct error *error)
{
    if (code == ESRCH || code == ENOENT || code == EINVAL)
        return fail(error, ERROR_NOT_FOUND, "pid: the server sees no running process %d", pid);
    if (code == EACCES || code == EPERM)
        return fail(error, ERROR_FORBIDDEN,
                    "pid: the server (uid %u) has no permission to inspect process %d; run it as that process's "
                    "user, or as root",
                    geteuid(), pid);
    return fail(error, ERROR_SYSTEM, "pid: cannot open process %d: %s", pid, strerror(code));
}

bool target_open(struct target *target, pid_t pid, struct error *error)
{
    AUTO_FREE char *folder = format_string("/proc/%d", pid);
    *target = (struct target){.pid = pid, .pidfd = (int)syscall(SYS_pidfd_open, pid, 0), .folder = -1, .root = -1};
    if (target->pidfd >= 0)
        target->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (target->folder >= 0)
        target->root = openat(target->folder, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    /* While it lives, the folder cannot be that of a later process with the same pid. */
    int code = target->root < 0 ? errno : target_has_exited(target) ? ESRCH : 0;
    if (code) {
        target_close(target);
        return explain(pid, code, error);
    }
    read_identity(target);
    return true;
}

void target_close(struct target *target)
{
    const int fds[] = {target->pidfd, target->folder, target->root};
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
}

bool target_has_exited(const struct target *target)
{
    return poll(&(struct pollfd){.fd = target->pidfd, .events = POLLIN}, 1, 0) == 1;
}

int target_find(const struct target *target, const char *path, int flags)
{
    struct open_how how = {
        .flags = (unsigned)flags | O_PATH | O_CLOEXEC | (flags & O_DIRECTORY ? 0 : O_NOFOLLOW),
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
    };
    return (int)syscall(SYS_openat2, target->root, path, &how, sizeof how);
}

static bool has_file_name(int folder, const char *link, const char *file_name)
{
    char path[PATH_MAX];
    ssize_t length = readlinkat(folder, link, path, sizeof path - 1);
    path[MAX(length, 0)] = '\0';
    const char *slash = strrchr(path, '/');
    if (!slash || strncmp(slash + 1, file_name, strlen(file_name)) != 0)
        return false;
    const char *rest = slash + 1 + strlen(file_name);
    return !rest[0] || strcmp(rest, " (deleted)") == 0;
}

int target_find_held(const struct target *target, const char *file_name)
{
    int folder = openat(target->folder, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC), found = -1;
    DIR *listing = folder < 0 ? NULL : fdopendir(folder);
    if (!listing) {
        if (folder >= 0)
            close(folder);
        return -1;
    }
    const struct dirent *entry;
    for (int count = 0; found < 0 && count < MAX_DESCRIPTORS_SEARCHED && (entry = readdir(listing)); count++)
        if (has_file_name(folder, entry->d_name, file_name))
            found = openat(folder, entry->d_name, O_PATH | O_CLOEXEC);
    closedir(listing);
    return found;
}

char *target_variable(const struct target *target, const char *name)
{
    AUTO_BUFFER text = {0};
    size_t length = strlen(name);
    for (const char *at = target_read(target, "environ", &text); at < text.bytes + text.length; at += strlen(at) + 1)
        if (strncmp(at, name, length) == 0 && at[length] == '=' && at[length + 1])
            return copy_string(at + length + 1);
    return NULL;
}

struct descriptor_path descriptor_path(int fd)
{
    struct descriptor_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

/* Another process as /proc shows it, and its files as it sees them, whatever namespaces it is in. */
#ifndef SERVER_PROCESSES_TARGET_H
#define SERVER_PROCESSES_TARGET_H

#include <sys/types.h>

#include "include/ringside.h"
#include "server/base/buffer.h"
#include "server/base/error.h"

struct target {
    pid_t pid;          /* as the server sees it */
    uint32_t inner_pid; /* as it sees it */
    uid_t uid;          /* that owns the files it makes */
    uint64_t start_ticks;
    int64_t started_at; /* time of day; never late */
    int pidfd;
    int folder; /* /proc/PID, which stays this process's even if the pid is used again */
    int root;
    char name[RINGSIDE_MAX_NAME + 1];
};

bool target_open(struct target *target, pid_t pid, struct error *error);
void target_close(struct target *target);

/* A file of its folder. The text ends in a NUL, and is empty if the file cannot be read. */
const char *target_read(const struct target *target, const char *name, struct buffer *text);

/* The last number on a line of a `status` file. `label` begins with a newline. */
unsigned long target_last_number(const char *status, const char *label, unsigned long otherwise);

bool target_has_exited(const struct target *target);

/* Opens a path under its root, with O_PATH, so that no FIFO or device notices. A last symbolic link is not followed. */
int target_find(const struct target *target, const char *path, int flags);

/* The same for a file of that name that it holds open, wherever that is, and even if it was removed. */
int target_find_held(const struct target *target, const char *file_name);

/* A variable of the environment that it started with, to be freed; NULL if it is unset or empty. */
char *target_variable(const struct target *target, const char *name);

/* A path that leads to what one of the server's descriptors refers to. */
struct descriptor_path {
    char text[32];
};

struct descriptor_path descriptor_path(int fd);

#endif

#include "agent/host.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From <linux/futex.h>, which musl does not ship. */
enum {
    FUTEX_WAIT = 0,
    FUTEX_WAKE = 1,
};

/* Above the numbers that a host which has closed everything will use next, and below where the table must grow. */
#define LOWEST_OWNED_FD 56

#define MAX_OPTIONS_BYTES 4096

THREAD_LOCAL uint32_t locks_held;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sigset_t holder_signals;
static int holder_cancel_state;

int options_copy(void *ours, size_t our_size, const void *theirs)
{
    memset(ours, 0, our_size);
    if (!theirs)
        return 0;
    size_t their_size = *(const size_t *)theirs;
    if (their_size < sizeof their_size || their_size > MAX_OPTIONS_BYTES)
        return -EINVAL;
    for (size_t i = our_size; i < their_size; i++)
        if (((const uint8_t *)theirs)[i])
            return -E2BIG;
    memcpy(ours, theirs, MIN(our_size, their_size));
    return 0;
}

/* A handler that calls exit runs our destructors, which take this lock; a cancelled thread would never release it. */
void agent_lock(void)
{
    sigset_t all, before;
    int cancel_state;
    sigfillset(&all);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_mutex_lock(&lock);
    locks_held++;
    holder_signals = before;
    holder_cancel_state = cancel_state;
}

void agent_unlock(void)
{
    sigset_t before = holder_signals;
    int cancel_state = holder_cancel_state;
    locks_held--;
    pthread_mutex_unlock(&lock);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_setcancelstate(cancel_state, NULL);
}

/* Here and below, syscall() stands in for wrappers that are cancellation points. */
int host_lift_fd(int fd)
{
    int higher = fd >= 0 && fd < LOWEST_OWNED_FD ? fcntl(fd, F_DUPFD_CLOEXEC, LOWEST_OWNED_FD) : -1;
    if (higher < 0)
        return fd;
    syscall(SYS_close, fd);
    return higher;
}

int owned_fd_adopt(struct owned_fd *owned, int fd)
{
    if (fd < 0)
        return -errno;
    fd = host_lift_fd(fd);
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -errno;
    owned->device = status.st_dev;
    owned->inode = status.st_ino;
    store_release(&owned->number, fd);
    return 0;
}

int owned_fd_get(const struct owned_fd *owned)
{
    int fd = load_acquire(&owned->number);
    struct stat status;
    bool ours = fd >= 0 && fstat(fd, &status) == 0 && status.st_dev == owned->device && status.st_ino == owned->inode;
    return ours ? fd : -1;
}

void owned_fd_close(struct owned_fd *owned)
{
    int fd = owned_fd_get(owned);
    store_release(&owned->number, -1);
    if (fd >= 0)
        syscall(SYS_close, fd);
}

uint64_t host_file_size_limit(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

void host_read_text(const char *path, char *text, size_t capacity)
{
    long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    long size = fd < 0 ? 0 : syscall(SYS_read, fd, text, capacity - 1);
    text[MAX(size, 0)] = '\0';
    if (fd >= 0)
        syscall(SYS_close, fd);
}

bool host_has_own_proc(void)
{
    char pid[16] = "";
    return readlink("/proc/self", pid, sizeof pid - 1) > 0 && strtol(pid, NULL, 10) == getpid();
}

void futex_wait(uint32_t *word, uint32_t expected, int64_t timeout)
{
    struct timespec time = timespec_of(MAX(timeout, 0));
    syscall(SYS_futex, word, FUTEX_WAIT, expected, &time);
}

void futex_wake(uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

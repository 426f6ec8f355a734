#include "agent/recorder/membership.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/host.h"
#include "agent/lifecycle.h"
#include "agent/settings.h"
#include "include/ringside_replay.h"

/* It starts as 1, so that the first call looks at the environment. */
uint32_t ringside_private_may_collect = 1;

static struct membership *current;
static uint32_t must_look = 1;                         /* for a collection to join: at first, and after a fork */
static struct owned_fd servers_spool = {.number = -1}; /* kept for forked children */
static THREAD_LOCAL uint32_t favourite_handle;

/* ---- Leaving ---- */

static size_t spool_size(uint32_t chunk_count)
{
    return sizeof(struct spool) + chunk_count * SPOOL_CHUNK_BYTES;
}

/* Whoever takes a handle looks at `is_open` afterwards, so a handle that is free here will not touch the spool. */
static void unmap_if_unused(struct membership *membership)
{
    if (!membership->spool || load_ordered(&membership->is_open))
        return;
    for (size_t i = 0; i < MAX_OPEN_COMPILATIONS; i++)
        if (load_ordered(&membership->handles[i].busy))
            return;
    munmap(membership->spool, spool_size(membership->chunk_count));
    membership->spool = NULL;
}

static void leave(void)
{
    store_relaxed(&ringside_private_may_collect, load_relaxed(&must_look));
    owned_fd_close(&servers_spool);
    if (!current)
        return;
    store_ordered(&current->is_open, 0);
    unmap_if_unused(current);
}

static bool is_recording(void)
{
    return current && current->is_open && !load_relaxed(&current->spool->closed);
}

/* ---- Joining ---- */

/* 0 unless the file is a spool. Without the seal, the collector could shrink it and bring the host a SIGBUS. */
static uint32_t count_chunks(int fd)
{
    struct stat status;
    uint64_t magic;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &status) < 0 || (size_t)status.st_size < spool_size(1) ||
        pread(fd, &magic, sizeof magic, 0) != sizeof magic || magic != SPOOL_MAGIC)
        return 0;
    return (uint32_t)MIN(((size_t)status.st_size - sizeof(struct spool)) / SPOOL_CHUNK_BYTES, SPOOL_MAX_CHUNKS);
}

static void refuse(int fd, uint32_t error)
{
    if (host_file_size_limit() >= sizeof(struct spool))
        (void)!pwrite(fd, &error, sizeof error, offsetof(struct spool, refusal));
}

/* The last one serves again, unless a compilation still holds it or a fork has left its handles with the parent. */
static struct membership *blank_membership(void)
{
    if (current && !current->spool) {
        for (size_t i = 0; i < MAX_OPEN_COMPILATIONS; i++)
            current->handles[i].lane = NULL;
        return current;
    }
    void *pages = mmap(NULL, sizeof *current, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    madvise(pages, sizeof *current, MADV_WIPEONFORK);
    store_ordered(&current, pages);
    return pages;
}

/* `is_own`: no other process shares the descriptor's open file description. */
static bool join(int fd, bool is_own)
{
    uint32_t chunk_count = count_chunks(fd);
    if (chunk_count == 0)
        return false;
    struct membership *membership = blank_membership();
    struct spool *spool =
        membership ? mmap(NULL, spool_size(chunk_count), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) : MAP_FAILED;
    if (spool == MAP_FAILED) {
        refuse(fd, ENOMEM);
        return false;
    }
    /* A child that kept the mapping would keep the lock. */
    madvise(spool, spool_size(chunk_count), MADV_DONTFORK);
    madvise(spool, spool_size(chunk_count), MADV_DONTDUMP);

    uint32_t number = fetch_add(&spool->members, 1) % (SPOOL_UNWATCHED - 1) + 1;
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = number, .l_len = 1};
    membership->number = is_own && fcntl(fd, F_OFD_SETLK, &lock) == 0 ? number : number | SPOOL_UNWATCHED;
    membership->chunk_count = chunk_count;
    membership->spool = spool;
    store_ordered(&membership->is_open, 1);
    store_relaxed(&ringside_private_may_collect, 1);
    return true;
}

/* The path may be stale, and then name anything: opening a device could have effects. */
static bool join_path(const char *path)
{
    struct stat status;
    int fd = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK) : -1;
    bool joined = fd >= 0 && join(fd, true);
    if (fd >= 0)
        close(fd);
    return joined;
}

static bool join_shared_descriptor(int fd)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return join_path(path) || join(fd, false);
}

static void look_for_collection(void)
{
    if (!must_look)
        return;
    const char *path = settings_variable(SPOOL_VARIABLE);
    int fd = owned_fd_get(&servers_spool);
    bool joined = fd >= 0 ? join_shared_descriptor(fd) : path && join_path(path);
    store_ordered(&must_look, 0);
    if (!joined)
        leave();
}

void membership_follow_server(int spool_fd)
{
    look_for_collection();
    if (count_chunks(spool_fd) == 0)
        return;
    if (is_recording()) {
        refuse(spool_fd, EBUSY);
        return;
    }
    leave();
    int error = owned_fd_adopt(&servers_spool, fcntl(spool_fd, F_DUPFD_CLOEXEC, spool_fd));
    if (error)
        refuse(spool_fd, (uint32_t)-error);
    else if (!join_shared_descriptor(spool_fd))
        leave();
}

void membership_forget_server(void)
{
    if (servers_spool.number >= 0)
        leave();
}

void membership_continue_in_child(void)
{
    /* Not every kernel, nor qemu, honours MADV_WIPEONFORK. */
    if (current && current->spool)
        memset(current, 0, sizeof *current);
    current = NULL;
    must_look = ringside_private_may_collect;
}

/* ---- Handles ---- */

/* Joins a collection that is due, and leaves one that has ended. A child of raw clone(2) can do neither. */
static void settle(struct membership *left)
{
    PRESERVE_ERRNO;
    if (lifecycle_prepare() != 0) {
        store_relaxed(&ringside_private_may_collect, 0);
        return;
    }
    agent_lock();
    look_for_collection();
    if (!is_recording())
        leave();
    if (left)
        unmap_if_unused(left);
    agent_unlock();
}

void membership_return_handle(struct ringside_compilation *handle)
{
    struct membership *membership = handle->membership;
    store_release(&handle->busy, 0);
    /* If this just misses the leaving, the spool stays mapped. Its collector gives the memory back even so. */
    if (unlikely(!load_relaxed(&membership->is_open)))
        settle(membership);
}

static struct ringside_compilation *find_free_handle(struct membership *membership)
{
    for (uint32_t tries = 0, i = favourite_handle; tries <= MAX_OPEN_COMPILATIONS; i = tries++) {
        struct ringside_compilation *handle = &membership->handles[i];
        if (!load_relaxed(&handle->busy) && !exchange(&handle->busy, 1)) {
            favourite_handle = i;
            handle->membership = membership;
            return handle;
        }
    }
    return NULL;
}

static void count_drop(void)
{
    agent_lock();
    if (is_recording())
        fetch_add(&current->spool->dropped, 1);
    agent_unlock();
}

static struct membership *open_membership(void)
{
    if (unlikely(load_acquire(&must_look)) && load_relaxed(&ringside_private_may_collect))
        settle(NULL);
    struct membership *membership = load_acquire(&current);
    return membership && load_acquire(&membership->is_open) ? membership : NULL;
}

struct ringside_compilation *membership_take_handle(int *error)
{
    struct membership *membership = open_membership();
    struct ringside_compilation *handle = membership ? find_free_handle(membership) : NULL;
    if (likely(handle && load_ordered(&membership->is_open) && !load_relaxed(&membership->spool->closed)))
        return handle;
    *error = membership && !handle ? -ENOBUFS : -ENOTCONN;
    if (handle) {
        store_release(&handle->busy, 0);
        settle(membership);
    } else if (membership) {
        count_drop();
    }
    return NULL;
}

/* That the collector has closed the spool is found out by the next compilation to begin. */
int ringside_collecting(void)
{
    return open_membership() != NULL;
}

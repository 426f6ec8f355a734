#include "server/native/file.h"

#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "server/base/allocate.h"
#include "server/base/limits.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, native_file) buckets[256];
static size_t file_count;
static uint64_t last_serial;

/* Most descriptors are kept for agents and clients. */
static bool has_room(void)
{
    struct rlimit limit;
    return file_count < LIMIT_NATIVE_FILES && getrlimit(RLIMIT_NOFILE, &limit) == 0 && file_count < limit.rlim_cur / 4;
}

static struct native_file *find(const struct native_file *key)
{
    struct native_file *file;
    LIST_FOREACH (file, &buckets[key->inode % COUNT_OF(buckets)], link)
        if (file->device == key->device && file->inode == key->inode && file->mount == key->mount &&
            file_stamps_equal(file->stamp, key->stamp))
            return file;
    return NULL;
}

static struct native_file *add(const struct native_file *key, int fd, bool is_folder)
{
    if (!has_room())
        return NULL;
    bool usable = is_folder || !(fcntl(fd, F_GETFL) & O_PATH);
    int kept = usable ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : reopen_for_reading(fd);
    if (kept < 0)
        return NULL;
    struct native_file *file = allocate(sizeof *file);
    char magic[SELFMAG];
    *file = *key;
    file->serial = ++last_serial;
    file->fd = kept;
    file->is_elf = pread(kept, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
    LIST_INSERT_HEAD(&buckets[key->inode % COUNT_OF(buckets)], file, link);
    file_count++;
    return file;
}

static struct native_file *share(int fd, mode_t type)
{
    if (fd < 0)
        return NULL;
    struct native_file *file = NULL;
    struct statx status;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_MNT_ID, &status) == 0 &&
        (status.stx_mode & S_IFMT) == type) {
        struct native_file key = {
            .device = makedev(status.stx_dev_major, status.stx_dev_minor),
            .inode = status.stx_ino,
            .mount = type == S_IFDIR ? status.stx_mnt_id : 0,
            .stamp = type == S_IFDIR ? (struct file_stamp){0} : file_stamp_of(fd),
        };
        pthread_mutex_lock(&lock);
        file = find(&key);
        file = file ? file : add(&key, fd, type == S_IFDIR);
        if (file)
            file->references++;
        pthread_mutex_unlock(&lock);
    }
    close(fd);
    return file;
}

struct native_file *native_file_share(int fd)
{
    return share(fd, S_IFREG);
}

struct native_file *native_file_share_root(int fd)
{
    return share(fd, S_IFDIR);
}

static struct native_file *vdso;

static void copy_vdso(void)
{
    struct mapping_reader reader = {0};
    struct mapping mapping;
    int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    while (mapping_read(&reader, maps, &mapping) > 0) {
        if (strcmp(mapping.path, VDSO_PATH) != 0)
            continue;
        int copy = memfd_create("vdso", MFD_CLOEXEC);
        /* The system call, since a sanitizer knows nothing of this memory. A short copy fails the test of size. */
        if (copy >= 0)
            syscall(SYS_write, copy, mapping.start, mapping.end - mapping.start);
        vdso = native_file_share(copy);
    }
    if (maps >= 0)
        close(maps);
}

struct native_file *native_file_share_vdso(uint64_t start, uint64_t end)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, copy_vdso);
    return vdso && start > UINT32_MAX && end - start == vdso->stamp.size ? native_file_hold(vdso) : NULL;
}

struct native_file *native_file_hold(struct native_file *file)
{
    pthread_mutex_lock(&lock);
    if (file)
        file->references++;
    pthread_mutex_unlock(&lock);
    return file;
}

void native_file_release(struct native_file *file)
{
    pthread_mutex_lock(&lock);
    if (file && --file->references == 0) {
        LIST_REMOVE(file, link);
        file_count--;
        close(file->fd);
        free(file);
    }
    pthread_mutex_unlock(&lock);
}

#include "agent/memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/host.h"

static struct shared_memory memories[MAX_MEMORIES];
static size_t memory_count;
static struct shared_memory *current;
static struct owned_fd memfd = {.number = -1};

struct shared_memory *memory_current(void)
{
    return load_ordered(&current);
}

static int create(struct shared_memory *memory, size_t buffer_bytes)
{
    struct pool_shape shapes[POOL_COUNT];
    shared_memory_shape(buffer_bytes, shapes);
    size_t size = shared_memory_size(shapes) + sizeof(struct shared_annex);
    if (size > host_file_size_limit())
        return -EFBIG;
    int error = owned_fd_adopt(&memfd, memfd_create("ringside", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (error)
        return error;
    /* Without the seals either side could shrink the file, and the other would get SIGBUS. */
    if (ftruncate(memfd.number, (off_t)size) < 0 ||
        fcntl(memfd.number, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
        return -errno;
    return shared_memory_map(memory, memfd.number, shapes, true);
}

int memory_open(size_t buffer_bytes)
{
    int fd = owned_fd_get(&memfd);
    if (fd >= 0)
        return fd;
    int error = memory_count < MAX_MEMORIES ? create(&memories[memory_count], buffer_bytes) : -EMFILE;
    if (error) {
        owned_fd_close(&memfd);
        return error;
    }
    store_ordered(&current, &memories[memory_count++]);
    return memfd.number;
}

void memory_forget(bool write_is_open)
{
    owned_fd_close(&memfd);
    store_ordered(&current, NULL);
    for (; memory_count > 0; memory_count--) {
        struct shared_memory *memory = &memories[memory_count - 1];
        if (write_is_open)
            (void)mmap(memory->header, memory->size, PROT_READ | PROT_WRITE,
                       MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        else
            shared_memory_unmap(memory);
    }
}

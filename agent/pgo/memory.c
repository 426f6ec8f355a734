#include "agent/pgo/memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/connection.h"
#include "agent/host.h"
#include "proto/units.h"

#ifndef F_SEAL_FUTURE_WRITE
#define F_SEAL_FUTURE_WRITE 0x10
#endif

/* Address space, with a file behind it if one could be made. Without one the counters work, and no server sees them. */
struct backing {
    uint8_t *base;
    struct owned_fd memfd;
};

static struct backing current = {.memfd.number = -1}, for_child = {.memfd.number = -1};
static size_t size, used;
static bool server_has_it;
static bool is_parents; /* in a child that found no memory for a copy */

size_t pgo_memory_size_setting(void)
{
    const char *text = settings_variable("RINGSIDE_PGO_BUFFER");
    uint64_t bytes = PGO_MEMORY_DEFAULT_BYTES;
    if (text && (!parse_size(text, &bytes) || bytes < PGO_MEMORY_MIN_BYTES || bytes > PGO_MEMORY_MAX_BYTES)) {
        settings_warn("RINGSIDE_PGO_BUFFER=\"%.40s\" was ignored; use a size from 64K to 256M", text);
        bytes = PGO_MEMORY_DEFAULT_BYTES;
    }
    return ROUND_UP(bytes, PGO_MEMORY_MIN_BYTES);
}

static void *map_new_file(struct owned_fd *memfd)
{
    if (size > host_file_size_limit() ||
        owned_fd_adopt(memfd, memfd_create("ringside-pgo", MFD_CLOEXEC | MFD_ALLOW_SEALING)) < 0)
        return MAP_FAILED;
    int fd = memfd->number;
    void *base = MAP_FAILED;
    if (ftruncate(fd, (off_t)size) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0)
        base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (base == MAP_FAILED) {
        owned_fd_close(memfd);
        return base;
    }
    /* From Linux 5.1 only this mapping can write, so a server cannot plant a handle for the compiler to follow. */
    fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE);
    fcntl(fd, F_ADD_SEALS, F_SEAL_SEAL);
    return base;
}

/* Makes a backing elsewhere, with a copy of what is in use. Its base is NULL if there is no memory. */
static void make_backing(struct backing *backing)
{
    void *base = map_new_file(&backing->memfd);
    if (base == MAP_FAILED)
        base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    backing->base = base == MAP_FAILED ? NULL : base;
    if (!backing->base)
        return;
    /* A core dump would fault in every untouched page. */
    madvise(base, size, MADV_DONTDUMP);
    for (size_t word = 0; word < used / sizeof(uint64_t); word++)
        ((uint64_t *)base)[word] = load_relaxed((uint64_t *)current.base + word);
}

static void drop(struct backing *backing)
{
    if (backing->base)
        munmap(backing->base, size);
    backing->base = NULL;
    owned_fd_close(&backing->memfd);
}

/* The addresses are mapped at every moment, since other threads may be counting. */
static void move_in(struct backing *backing)
{
    owned_fd_close(&current.memfd);
    if (backing->base && mremap(backing->base, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, current.base) != MAP_FAILED) {
        current.memfd = backing->memfd;
        is_parents = false;
        *backing = (struct backing){.memfd = NO_OWNED_FD};
    }
    drop(backing);
}

void pgo_memory_offer(bool is_new_connection)
{
    server_has_it &= !is_new_connection;
    if (!current.base || server_has_it || !connection_is_open())
        return;
    /* The host has closed the descriptor, or there was none. Counts made during the copy are lost. */
    if (owned_fd_get(&current.memfd) < 0) {
        struct backing fresh = {.memfd = NO_OWNED_FD};
        make_backing(&fresh);
        move_in(&fresh);
    }
    struct descriptors descriptors = {{current.memfd.number}, current.memfd.number >= 0};
    struct message message = {.type = MESSAGE_PGO_MEMORY};
    server_has_it = connection_send(&message, sizeof message, &descriptors) == 0;
}

static bool open_memory(void)
{
    size = pgo_memory_size_setting();
    make_backing(&current);
    if (!current.base)
        return false;
    used = sizeof(struct pgo_header);
    ((struct pgo_header *)current.base)->end = used;
    return true;
}

int pgo_memory_append(struct pgo_record record, const char *name, const struct ringside_pgo_entry *schema,
                      size_t counter_bytes, void **counters)
{
    if (is_parents || (!current.base && !open_memory()))
        return -ENOMEM;
    pgo_memory_offer(false);
    struct pgo_header *header = (void *)current.base;
    record.name_bytes = (uint32_t)ROUND_UP(strlen(name) + 1, 8);
    size_t bytes = pgo_record_counters_offset(&record) + ROUND_UP(counter_bytes, 8);
    if (bytes > PGO_RECORD_MAX_BYTES)
        return -E2BIG;
    if (bytes > size - used) {
        fetch_add(&header->refused, 1);
        return -ENOSPC;
    }
    record.bytes = (uint32_t)bytes;
    uint8_t *start = current.base + used;
    memcpy(start, &record, sizeof record);
    memcpy(start + sizeof record, name, strlen(name) + 1);
    for (size_t i = 0; i < record.entries; i++)
        memcpy(start + pgo_record_schema_offset(&record) + i * PGO_STORED_ENTRY_BYTES, &schema[i],
               PGO_STORED_ENTRY_BYTES);
    *counters = start + pgo_record_counters_offset(&record);
    used += bytes;
    /* Pairs with the acquire in the server's pgo_region_read. */
    store_release(&header->end, used);
    return 0;
}

void pgo_memory_before_fork(void)
{
    PRESERVE_ERRNO;
    if (current.base)
        make_backing(&for_child);
}

void pgo_memory_after_fork(bool in_child)
{
    PRESERVE_ERRNO;
    is_parents |= current.base && in_child;
    if (current.base && in_child)
        move_in(&for_child);
    else
        drop(&for_child);
}

#include "server/sampling/perf_rings.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "proto/atomics.h"
#include "proto/bytes.h"
#include "server/base/limits.h"

/* A record has at most 64 KiB, and takes its full size in the ring however little stack there is. */
#define LARGE_COPY (63 * KIB)
#define SMALL_COPY (31 * KIB)
#define RECORD_BESIDE_COPY KIB

/* How long a ring should last unread, and how long it must with the large copy. */
#define RING_TIME (250 * MILLISECOND)
#define LEAST_RING_TIME (50 * MILLISECOND)

#define SMALLEST_RING (256 * KIB)
#define FREE_LOCKED_BYTES (512 * KIB) /* for each processor: the default of perf_event_mlock_kb */

#define OWNER_SLOTS 256
#define MISSES_BEFORE_NEW_OWNER 4

struct perf_ring {
    struct perf_event_mmap_page *head; /* NULL until the processor's first event */
    const uint8_t *bytes;
    size_t size;
    int fd;
    uint64_t uncounted_at; /* its head when it was last full, if the events could not tell the losses */
    /* A thread that started while the events were being opened may have two, and is sampled by the first seen. */
    struct owner {
        uint32_t tid;
        uint32_t misses;
        uint64_t event;
    } owners[OWNER_SLOTS];
};

static size_t open_events; /* of all samplers */

static size_t events_allowed(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? MIN(limit.rlim_cur / 4, LIMIT_PERF_EVENTS) : 0;
}

/* Rings are locked memory, of which one sampler leaves some for the next. */
static size_t largest_ring(uint32_t processors)
{
    struct rlimit locked = {0};
    getrlimit(RLIMIT_MEMLOCK, &locked);
    size_t allowed = LIMIT_PERF_RING_BYTES / processors, bytes = FREE_LOCKED_BYTES;
    if (geteuid() != 0)
        allowed = MIN(allowed, FREE_LOCKED_BYTES + locked.rlim_cur / 2 / processors);
    while (2 * bytes <= allowed)
        bytes *= 2;
    return bytes;
}

static size_t bytes_for(size_t stack_bytes, uint32_t frequency, int64_t time)
{
    return stack_bytes * frequency / (size_t)(SECOND / time);
}

void perf_rings_open(struct perf_rings *rings, uint32_t frequency)
{
    size_t allowed = events_allowed(), open = load_relaxed(&open_events);
    uint32_t processors = (uint32_t)MAX(sysconf(_SC_NPROCESSORS_CONF), 1);
    size_t ring_bytes = largest_ring(processors);
    rings->plan = (struct perf_plan){
        .frequency = frequency,
        .stack_bytes = bytes_for(LARGE_COPY, frequency, LEAST_RING_TIME) <= ring_bytes ? LARGE_COPY : SMALL_COPY,
        .processors = processors,
        .max_events = open < allowed ? (uint32_t)(allowed - open) * 3 / 4 : 0, /* threads may start meanwhile */
    };
    while (ring_bytes > FREE_LOCKED_BYTES && ring_bytes / 2 >= bytes_for(rings->plan.stack_bytes, frequency, RING_TIME))
        ring_bytes /= 2;
    rings->ring_bytes = ring_bytes;
}

static bool is_perf_event(int fd)
{
    char path[48], target[48] = {0};
    snprintf(path, sizeof path, "/proc/thread-self/fd/%d", fd);
    return readlink(path, target, sizeof target - 1) > 0 && strcmp(target, "anon_inode:[perf_event]") == 0;
}

static int map_ring(struct perf_rings *rings, struct perf_ring *ring, int fd)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    for (;; rings->ring_bytes /= 2) {
        uint8_t *pages = mmap(NULL, page + rings->ring_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (pages != MAP_FAILED) {
            *ring =
                (struct perf_ring){.head = (void *)pages, .bytes = pages + page, .size = rings->ring_bytes, .fd = fd};
            memory_charge(ring->size);
            return 0;
        }
        if ((errno != EPERM && errno != ENOMEM) || rings->ring_bytes <= SMALLEST_RING)
            return errno == EPERM ? -ENOMEM : -errno;
    }
}

int perf_rings_add(struct perf_rings *rings, int fd, uint32_t processor)
{
    if (fd < 0 || load_relaxed(&open_events) >= events_allowed())
        return -EMFILE;
    if (processor >= rings->plan.processors || !is_perf_event(fd))
        return -EINVAL;
    int kept = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (kept < 0)
        return -errno;
    ARRAY_APPEND(&rings->events, kept);
    fetch_add(&open_events, 1);
    if (!rings->rings)
        rings->rings = allocate_zeroed(rings->plan.processors * sizeof *rings->rings);
    struct perf_ring *ring = &rings->rings[processor];
    if (!ring->head)
        return map_ring(rings, ring, kept);
    return ioctl(kept, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0 ? 0 : -errno;
}

static bool is_from_owner(struct perf_ring *ring, uint32_t tid, uint64_t event)
{
    struct owner *owner = &ring->owners[tid % OWNER_SLOTS];
    if (owner->tid == tid && owner->event != event && ++owner->misses < MISSES_BEFORE_NEW_OWNER)
        return false;
    *owner = (struct owner){tid, 0, event};
    return true;
}

static bool parse_sample(struct perf_ring *ring, struct byte_reader *reader, struct perf_sample *sample)
{
    sample->pid = (uint32_t)read_number(reader, 4);
    sample->tid = (uint32_t)read_number(reader, 4);
    sample->time = (int64_t)read_number(reader, 8);
    uint64_t event = read_number(reader, 8);
    if (read_number(reader, 8) != PERF_SAMPLE_REGS_ABI_64)
        return false;
    const uint64_t *words = read_bytes(reader, REGISTER_COUNT * sizeof *words);
    uint64_t room = read_number(reader, 8);
    sample->stack = read_bytes(reader, room);
    uint64_t used = room ? read_number(reader, 8) : 0;
    if (reader->failed)
        return false;
    sample->stack_size = MIN(used, room);
    registers_from_perf(&sample->registers, words);
    return is_from_owner(ring, sample->tid, event);
}

static void read_ring(struct perf_rings *rings, struct perf_ring *ring,
                      void (*take)(void *context, const struct perf_sample *sample), void *context)
{
    AUTO_FREE uint8_t *joined = NULL;
    uint64_t head = load_acquire(&ring->head->data_head), tail = ring->head->data_tail;
    /* The process may have kept the event, and may write to the page. */
    if (head - tail > ring->size || tail % 8 != 0)
        tail = head;
    while (tail != head) {
        size_t offset = tail % ring->size, first = ring->size - offset;
        const uint8_t *bytes = ring->bytes + offset;
        struct perf_event_header header;
        memcpy(&header, bytes, sizeof header);
        if (header.size < sizeof header || header.size % 8 != 0 || header.size > head - tail)
            break;
        if (header.size > first) {
            bytes = joined = reallocate(joined, header.size);
            memcpy(mempcpy(joined, ring->bytes + offset, first), ring->bytes, header.size - first);
        }
        struct byte_reader reader = byte_reader_of(bytes + sizeof header, header.size - sizeof header);
        struct perf_sample sample;
        if (header.type == PERF_RECORD_SAMPLE && parse_sample(ring, &reader, &sample))
            take(context, &sample);
        else if (header.type == PERF_RECORD_LOST && read_bytes(&reader, 8))
            rings->lost_by_records += read_number(&reader, 8);
        tail += header.size;
        store_release(&ring->head->data_tail, tail);
    }
    store_release(&ring->head->data_tail, head);
}

/* Each read may interrupt the host, so this is for after an overflow. False before Linux 6.0. */
static bool ask_events_for_losses(struct perf_rings *rings)
{
    uint64_t lost = 0;
    for (size_t i = 0; i < rings->events.count; i++) {
        struct {
            uint64_t time, lost;
        } counts;
        if (read(rings->events.items[i], &counts, sizeof counts) != sizeof counts)
            return false;
        lost += counts.lost;
    }
    rings->lost_by_events = MAX(rings->lost_by_events, lost);
    return true;
}

/* A ring tells of its losses only with the next sample on its processor, which may come late, or never. */
void perf_rings_read(struct perf_rings *rings, void (*take)(void *context, const struct perf_sample *sample),
                     void *context)
{
    for (size_t i = 0; rings->rings && i < rings->plan.processors; i++) {
        struct perf_ring *ring = &rings->rings[i];
        if (!ring->head)
            continue;
        uint64_t old_tail = ring->head->data_tail;
        read_ring(rings, ring, take, context);
        uint64_t head = load_acquire(&ring->head->data_head);
        bool was_full = head - old_tail + rings->plan.stack_bytes + RECORD_BESIDE_COPY > ring->size;
        if (was_full && !ask_events_for_losses(rings))
            ring->uncounted_at = head;
    }
}

uint64_t perf_rings_lost(const struct perf_rings *rings)
{
    return MAX(rings->lost_by_records, rings->lost_by_events);
}

bool perf_rings_may_hide_losses(const struct perf_rings *rings)
{
    for (size_t i = 0; rings->rings && i < rings->plan.processors; i++)
        if (rings->rings[i].uncounted_at && rings->rings[i].uncounted_at >= rings->rings[i].head->data_tail)
            return true;
    return false;
}

int64_t perf_rings_patience(const struct perf_rings *rings)
{
    if (!rings->rings)
        return INT64_MAX;
    return (int64_t)(rings->ring_bytes / rings->plan.stack_bytes) * SECOND / rings->plan.frequency / 8;
}

void perf_rings_close(struct perf_rings *rings)
{
    for (size_t i = 0; i < rings->events.count; i++) {
        /* A child of the server that has yet to call exec has a copy. */
        ioctl(rings->events.items[i], PERF_EVENT_IOC_DISABLE, 0);
        close(rings->events.items[i]);
    }
    for (size_t i = 0; rings->rings && i < rings->plan.processors; i++) {
        struct perf_ring *ring = &rings->rings[i];
        if (!ring->head)
            continue;
        munmap(ring->head, (size_t)(ring->bytes - (const uint8_t *)ring->head) + ring->size);
        memory_refund(ring->size);
    }
    fetch_sub(&open_events, rings->events.count);
    free(rings->events.items);
    free(rings->rings);
    memset(&rings->events, 0, sizeof rings->events);
    rings->rings = NULL;
}

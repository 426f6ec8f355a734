#include "agent/writers.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/bitmap.h"
#include "agent/clock.h"
#include "agent/context.h"
#include "agent/listeners/delivery.h"
#include "agent/thread_names.h"

/* From <linux/membarrier.h>, which musl does not ship. */
enum {
    MEMBARRIER_PRIVATE_EXPEDITED = 1 << 3,
    MEMBARRIER_REGISTER_PRIVATE_EXPEDITED = 1 << 4,
};

/* glibc's pthread_setspecific allocates from this key on. */
#define FIRST_ALLOCATING_KEY 32

/* Not in thread-local storage, because it must outlive a thread. A forked child sees it as zeros. */
static struct {
    bool usable;
    bool main_thread_exited;
    uint64_t taken[MAX_WRITERS / 64];
    struct writer writers[MAX_WRITERS];
} * table;

static pthread_key_t exit_key;
static bool has_exit_key;

THREAD_LOCAL struct writer *counting_writer, *fast_writer;
static THREAD_LOCAL struct writer *thread_writer;
static THREAD_LOCAL uint32_t thread_id;

bool writers_usable(void)
{
    return table && table->usable;
}

bool writers_main_thread_exited(void)
{
    return load_acquire(&table->main_thread_exited);
}

uint32_t writer_thread_id(void)
{
    if (unlikely(thread_id == 0))
        thread_id = (uint32_t)syscall(SYS_gettid);
    return thread_id;
}

struct writer *writer_existing(void)
{
    return thread_writer;
}

void writer_note_record_elsewhere(void)
{
    /* With no room it takes the slow path, which reads the counter. */
    if (thread_writer)
        store_relaxed(&thread_writer->lanes[0].limit, 0);
}

bool writer_is_busy(void)
{
    for (int depth = 0; thread_writer && depth < MAX_DEPTH; depth++)
        if (load_relaxed(&thread_writer->lanes[depth].busy))
            return true;
    return false;
}

/* An open reservation stays noted in its chunk, and the server counts it as lost. */
static void release_writer(struct writer *writer)
{
    for (int depth = 0; depth < MAX_DEPTH; depth++) {
        struct lane *lane = &writer->lanes[depth];
        lane_release(lane);
        lane->reservation = NULL;
        lane->refused_bytes = 0;
        store_relaxed(&lane->busy, 0);
    }
    bitmap_release(table->taken, (size_t)(writer - table->writers));
}

static void disown(struct writer *writer, uint32_t tid)
{
    if (compare_exchange(&writer->tid, &tid, 0))
        release_writer(writer);
}

/* A write in a later destructor takes a writer anew. If no round of destructors follows, writers_reclaim finds it. */
static void thread_exits(void *unused)
{
    (void)unused;
    if (!writers_usable())
        return;
    PRESERVE_ERRNO;
    listeners_leave_thread();
    thread_names_update_self();
    struct writer *writer = exchange(&thread_writer, NULL);
    store_relaxed(&counting_writer, NULL);
    store_relaxed(&fast_writer, NULL);
    compiler_fence();
    bool was_busy = writer && load_relaxed(&writer->lanes[0].busy);
    if (was_busy && writer->lanes[0].header)
        connection_ring_doorbell(writer->lanes[0].header);
    if (writer)
        disown(writer, writer_thread_id());
    if (writer_thread_id() == (uint32_t)getpid()) {
        store_release(&table->main_thread_exited, true);
        connection_interrupt();
    }
}

static void watch_for_exit(void)
{
    if (has_exit_key)
        pthread_setspecific(exit_key, table);
}

struct writer *writer_for_thread(void)
{
    if (thread_writer)
        return thread_writer;
    long index = bitmap_take(table->taken, MAX_WRITERS);
    if (index < 0)
        return NULL;
    struct writer *writer = &table->writers[index], *from_handler = NULL;
    if (!compare_exchange(&thread_writer, &from_handler, writer)) {
        bitmap_release(table->taken, (size_t)index);
        return from_handler;
    }
    store_release(&writer->tid, writer_thread_id());
    watch_for_exit();
    if (clock_kind != COUNTER_MONOTONIC)
        store_relaxed(&counting_writer, writer);
    context_set_span(thread_context.span);
    return writer;
}

int writers_prepare(void)
{
    bool first = !table;
    void *pages = mmap(table, sizeof *table, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (first ? 0 : MAP_FIXED), -1, 0);
    if (pages == MAP_FAILED)
        return -errno;
    madvise(pages, sizeof *table, MADV_WIPEONFORK);
    madvise(pages, sizeof *table, MADV_NOHUGEPAGE);
    table = pages;
    table->usable = true;
    counting_writer = fast_writer = thread_writer = NULL;
    thread_id = 0;

    if (first && pthread_key_create(&exit_key, thread_exits) == 0) {
        has_exit_key = exit_key < FIRST_ALLOCATING_KEY;
        pthread_setspecific(exit_key, table);
    }
    watch_for_exit();
    return 0;
}

/* Returns whether any call of `visit` did. */
static bool for_each_writer(bool (*visit)(struct writer *writer))
{
    bool any = false;
    for (size_t word = 0; word < COUNT_OF(table->taken); word++)
        for (uint64_t bits = load_acquire(&table->taken[word]); bits; bits &= bits - 1)
            any |= visit(&table->writers[word * 64 + (size_t)__builtin_ctzll(bits)]);
    return any;
}

static bool begin_reclaiming(struct writer *writer)
{
    bool marked = false;
    for (int depth = 0; depth < MAX_DEPTH; depth++)
        marked |= lane_begin_revoking(&writer->lanes[depth]);
    uint32_t tid = load_acquire(&writer->tid);
    bool crowded = load_relaxed(&table->taken[COUNT_OF(table->taken) / 2]) != 0;
    if ((marked || crowded) && tid && syscall(SYS_tgkill, getpid(), tid, 0) < 0 && errno == ESRCH)
        disown(writer, tid);
    return marked;
}

static bool finish_reclaiming(struct writer *writer)
{
    for (int depth = 0; depth < MAX_DEPTH; depth++)
        lane_finish_revoking(&writer->lanes[depth]);
    return true;
}

/* Registering takes milliseconds in a process with threads, so it waits until it is needed. */
static bool barrier_on_all_threads(void)
{
    return syscall(SYS_membarrier, MEMBARRIER_PRIVATE_EXPEDITED, 0, 0) == 0 ||
           (syscall(SYS_membarrier, MEMBARRIER_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0 &&
            syscall(SYS_membarrier, MEMBARRIER_PRIVATE_EXPEDITED, 0, 0) == 0);
}

void writers_reclaim(void)
{
    if (for_each_writer(begin_reclaiming) && barrier_on_all_threads())
        for_each_writer(finish_reclaiming);
}

static bool close_lanes(struct writer *writer)
{
    for (int depth = 0; depth < MAX_DEPTH; depth++)
        store_ordered(&writer->lanes[depth].limit, 0);
    return true;
}

void writers_leave_old_memory(void)
{
    for_each_writer(close_lanes);
}

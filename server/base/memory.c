#include "server/base/memory.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <unistd.h>

#include "proto/atomics.h"
#include "server/base/allocate.h"
#include "server/base/limit_table.h"
#include "server/base/log.h"
#include "server/base/memory_default.h"
#include "server/base/mutex.h"

#define ALWAYS_ALLOWED (256 * KIB)

/* Fresh pages come at a megabyte or two in this time, and a look costs a microsecond or two. */
#define MEASURE_PERIOD (1 * MILLISECOND)

/* Freed memory counts until it is handed back, which may take this part of the time at most. */
#define TRIM_PERIOD (100 * MILLISECOND)
#define TRIM_TIME_PARTS 50

#define RECOVERY_PERIOD (1 * SECOND)

static uint64_t given_budget = UINT64_MAX, budget = UINT64_MAX, measured, charged;
static int64_t measure_at, trim_at, recover_at;
static pthread_mutex_t measuring = PTHREAD_MUTEX_INITIALIZER;
static int statm = -1;
static size_t (*sanitizer_bytes)(void); /* a sanitizer's own memory, which it never hands back, is not the server's */

void memory_set_budget(uint64_t bytes)
{
    budget = given_budget = bytes ? bytes : memory_default_budget("");
    statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    *(void **)&sanitizer_bytes = dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes");
    /* Only the kernel can tell that the reserve is untouched, and costs nothing. */
    if (statm >= 0 && !sanitizer_bytes)
        allocate_set_aside();
}

static uint64_t measure(void)
{
    if (sanitizer_bytes)
        return sanitizer_bytes();
    char text[128] = "", *rest;
    if (pread(statm, text, sizeof text - 1, 0) <= 0) {
        struct mallinfo2 heap = mallinfo2(); /* slower, and only where there is no /proc */
        return heap.uordblks + heap.hblkhd;
    }
    (void)strtoull(text, &rest, 10);
    uint64_t resident = strtoull(rest, &rest, 10), of_files = strtoull(rest, NULL, 10);
    return (resident - MIN(of_files, resident)) * (uint64_t)sysconf(_SC_PAGESIZE);
}

/* When the system has refused memory, what is in use then is the budget, until it has some to give again. */
static void follow_shortage(int64_t now)
{
    if (!allocate_is_short())
        return;
    if (!recover_at) {
        store_relaxed(&budget, MIN(given_budget, measured + load_relaxed(&charged)));
        log_error("the system refuses memory, so the memory budget is %" PRIu64 " MiB for now", budget / MIB);
    } else if (now < recover_at) {
        return;
    } else if (allocate_set_aside()) {
        store_relaxed(&budget, given_budget);
        recover_at = 0;
        return;
    }
    recover_at = now + RECOVERY_PERIOD;
}

static void look(int64_t now, bool after_trimming)
{
    WITH_MUTEX(&measuring);
    if (after_trimming && now >= trim_at) {
        int64_t began = time_now(CLOCK_THREAD_CPUTIME_ID);
        malloc_trim(0);
        store_relaxed(&trim_at, now + MAX(TRIM_PERIOD, TRIM_TIME_PARTS * (time_now(CLOCK_THREAD_CPUTIME_ID) - began)));
    }
    store_relaxed(&measured, measure());
    store_relaxed(&measure_at, now + MEASURE_PERIOD);
    follow_shortage(now);
}

uint64_t memory_budget(void)
{
    return load_relaxed(&budget);
}

uint64_t memory_used(void)
{
    int64_t now = time_now(CLOCK_MONOTONIC);
    if (now >= load_relaxed(&measure_at) || (allocate_is_short() && memory_budget() == given_budget))
        look(now, false);
    return load_relaxed(&measured) + load_relaxed(&charged);
}

static bool fits(enum memory_purpose purpose, size_t bytes)
{
    uint64_t used = memory_used();
    return used + bytes <= memory_budget() / 100 * purpose;
}

bool memory_has_room(enum memory_purpose purpose, size_t bytes)
{
    if (given_budget == UINT64_MAX || fits(purpose, bytes))
        return true;
    int64_t now = time_now(CLOCK_MONOTONIC);
    if (now < load_relaxed(&trim_at))
        return false;
    look(now, true);
    return fits(purpose, bytes);
}

bool memory_admit(enum memory_purpose purpose, size_t bytes, const char *what, struct error *error)
{
    if (memory_has_room(purpose, bytes))
        return true;
    refusal_count(REFUSAL_MEMORY);
    return fail(error, ERROR_LIMIT,
                "memory: the server uses %" PRIu64 " of its memory budget of %" PRIu64
                " MiB, and %s must fit within %d%% of that; delete a session, or %s",
                memory_used() / MIB, memory_budget() / MIB, what, (int)purpose,
                memory_budget() < given_budget ? "give it memory, which the system refuses" : "raise --memory-budget");
}

bool memory_may_grow(size_t held)
{
    return held < ALWAYS_ALLOWED || memory_has_room(MEMORY_WORK, 0);
}

size_t memory_share(size_t most)
{
    return MIN(most, given_budget / MEMORY_SHARES);
}

void memory_charge(size_t bytes)
{
    fetch_add(&charged, bytes);
}

void memory_refund(size_t bytes)
{
    fetch_sub(&charged, bytes);
}

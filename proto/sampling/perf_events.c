#include "proto/sampling/perf_events.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_ATTEMPTS 5000 /* a millisecond apart */

/* From <linux/perf_event.h>, which musl does not ship. */
struct attributes {
    uint32_t type, size;
    uint64_t config, period, sample_type, read_format, flags;
    uint32_t wakeup_bytes, breakpoint_type;
    uint64_t more_config[2], branch_sample_type, user_registers;
    uint32_t user_stack_bytes;
    int32_t clock;
};

#define TYPE_SOFTWARE 1
#define CONFIG_CPU_CLOCK 0
#define OPEN_CLOSE_ON_EXEC 8

#define BIT(number) (UINT64_C(1) << (number))
#define SAMPLE_TYPE (BIT(1) /* tid */ | BIT(2) /* time */ | BIT(6) /* id */ | BIT(12) /* registers */ | BIT(13))
#define READ_LOST BIT(4)
#define INHERIT BIT(1)
#define EXCLUDE_KERNEL BIT(5)
#define EXCLUDE_HYPERVISOR BIT(6)
#define WAKE_BY_BYTES BIT(14)
#define USE_CLOCK BIT(25)
#define INHERIT_ONLY_THREADS BIT(35)
#define REMOVE_ON_EXEC BIT(36)

/* Gives up, for this and all later events, what the kernel is too old for or the user may not have. */
static int open_event(struct attributes *attributes, uint32_t tid, uint32_t processor)
{
    for (;;) {
        long fd = syscall(SYS_perf_event_open, attributes, tid, processor, -1, OPEN_CLOSE_ON_EXEC);
        if (fd >= 0)
            return (int)fd;
        if (errno == EINVAL && attributes->read_format)
            attributes->read_format = 0;
        else if (errno == EINVAL && (attributes->flags & INHERIT_ONLY_THREADS))
            attributes->flags &= ~(INHERIT_ONLY_THREADS | REMOVE_ON_EXEC);
        else if ((errno == EACCES || errno == EPERM) && !(attributes->flags & EXCLUDE_KERNEL))
            attributes->flags |= EXCLUDE_KERNEL;
        else
            return -errno;
    }
}

static int pass_event(struct perf_opening *opening, struct attributes *attributes, uint32_t tid, uint32_t processor)
{
    int error = -EAGAIN;
    for (int attempt = 0; error == -EAGAIN && attempt < MAX_ATTEMPTS; attempt++) {
        if (attempt > 0)
            nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
        if (opening->lock)
            opening->lock();
        int fd = open_event(attributes, tid, processor);
        error = fd < 0 ? fd : opening->take(opening, fd, processor);
        if (fd >= 0)
            close(fd);
        if (opening->unlock)
            opening->unlock();
    }
    return error == -ESRCH ? 0 : error;
}

/*
 * A thread that starts meanwhile may or may not inherit its parent's events, so a second listing gives it its own. The
 * reader of the rings sorts out those that have both.
 */
int perf_events_open(struct thread_watch *watch, struct perf_opening *opening)
{
    const struct perf_plan *plan = opening->plan;
    struct attributes attributes = {
        .type = TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = CONFIG_CPU_CLOCK,
        .period = (uint64_t)SECOND / plan->frequency,
        .sample_type = SAMPLE_TYPE,
        .read_format = READ_LOST,
        .flags = INHERIT | EXCLUDE_HYPERVISOR | WAKE_BY_BYTES | USE_CLOCK | INHERIT_ONLY_THREADS |
                 (opening->survives_exec ? 0 : REMOVE_ON_EXEC),
        .wakeup_bytes = INT32_MAX, /* the reader polls, which spares the host an interrupt */
        .user_registers = MACHINE_PERF_REGISTERS,
        .user_stack_bytes = plan->stack_bytes,
        .clock = CLOCK_MONOTONIC,
    };
    for (int listing = 0; listing < 2; listing++) {
        if (!thread_watch_list(watch))
            return -ESRCH;
        if (listing == 0 && watch->count * plan->processors > plan->max_events)
            return -E2BIG;
        for (struct watched_thread *thread = watch->threads; thread < watch->threads + watch->count; thread++) {
            for (uint32_t i = 0; i < plan->processors && !thread->has_perf_events && !thread->is_ours; i++) {
                int error = pass_event(opening, &attributes, thread->tid, i);
                if (error)
                    return error;
            }
            thread->has_perf_events = true;
        }
    }
    return 0;
}

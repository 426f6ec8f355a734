#include "server/sampling/outside.h"

#include <errno.h>
#include <stdio.h>

#include "proto/sampling/perf_events.h"
#include "server/processes/target.h"

#define LIST_PERIOD (50 * MILLISECOND)
#define TID_SLOTS 1024

struct outside {
    struct thread_watch watch;
    struct perf_opening opening;
    struct target target;
    struct remote *remote;
    struct ledger *ledger;
    struct perf_rings *rings;
    int64_t used_before;
    struct {
        uint32_t outer, inner;
    } tids[TID_SLOTS];
};

static struct outside *outside_of(struct thread_watch *watch)
{
    return CONTAINER_OF(watch, struct outside, watch);
}

uint32_t outside_inner_tid(struct outside *outside, uint32_t tid)
{
    if (outside->target.inner_pid == (uint32_t)outside->target.pid || tid == 0)
        return tid;
    typeof(&outside->tids[0]) slot = &outside->tids[tid % TID_SLOTS];
    if (slot->outer != tid) {
        char status[4096];
        thread_watch_read(&outside->watch, tid, "status", status, sizeof status);
        slot->outer = tid;
        slot->inner = (uint32_t)target_last_number(status, "\nNSpid:", 0);
    }
    return slot->inner;
}

static bool write_record(struct thread_watch *watch, const struct sample_record *given, const void *payload)
{
    struct sample_record record = *given;
    record.tid = outside_inner_tid(outside_of(watch), record.tid);
    ledger_take(outside_of(watch)->ledger, &record, payload);
    return true;
}

/* Its time on a processor, and how often it has been given one. */
static uint64_t activity_of(struct thread_watch *watch, uint32_t tid)
{
    char text[96], *rest;
    thread_watch_read(watch, tid, "schedstat", text, sizeof text);
    uint64_t used = strtoull(text, &rest, 10);
    strtoull(rest, &rest, 10);
    return used + strtoull(rest, NULL, 10);
}

static void walk(struct thread_watch *watch, const struct registers *registers, struct stack_writer *stack)
{
    remote_unwind(outside_of(watch)->remote, registers, NULL, 0, stack);
}

static int64_t processor_time_of(pid_t pid)
{
    clockid_t clock;
    struct timespec used;
    return clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &used) == 0
               ? used.tv_sec * SECOND + used.tv_nsec
               : 0;
}

struct outside *outside_create(pid_t pid, struct remote *remote, struct ledger *ledger, bool samples_blocked,
                               struct error *error)
{
    struct outside *outside = allocate_zeroed(sizeof *outside);
    if (!target_open(&outside->target, pid, error)) {
        free(outside);
        return NULL;
    }
    struct thread_watch *watch = &outside->watch;
    snprintf(watch->folder, sizeof watch->folder, "%s/task", descriptor_path(outside->target.folder).text);
    watch->pid = (uint32_t)pid;
    watch->period = samples_blocked ? ledger->period : 0;
    watch->list_period = LIST_PERIOD;
    watch->write = write_record;
    watch->activity_of = activity_of;
    watch->walk = walk;
    outside->remote = remote;
    outside->ledger = ledger;
    outside->used_before = processor_time_of(pid);
    return outside;
}

static int take_event(struct perf_opening *opening, int fd, uint32_t processor)
{
    return perf_rings_add(CONTAINER_OF(opening, struct outside, opening)->rings, fd, processor);
}

const char *outside_open_events(struct outside *outside, struct perf_rings *rings)
{
    outside->rings = rings;
    outside->opening = (struct perf_opening){.plan = &rings->plan, .survives_exec = true, .take = take_event};
    int error = perf_events_open(&outside->watch, &outside->opening);
    if (!error)
        return NULL;
    perf_rings_close(rings);
    return error == -E2BIG || error == -EMFILE ? "it has more threads than the server has descriptors for"
           : error == -ENOMEM                  ? "the server may lock no more memory; raise its `ulimit -l`"
           : error == -ESRCH
               ? "it has exited"
               : "the server may not open perf events on it; see kernel.perf_event_paranoid, or give it CAP_PERFMON";
}

int64_t outside_step(struct outside *outside)
{
    return thread_watch_step(&outside->watch);
}

bool outside_finish(struct outside *outside, int64_t *processor_time)
{
    *processor_time = processor_time_of(outside->target.pid) - outside->used_before;
    thread_watch_finish(&outside->watch);
    return outside->watch.missed_some;
}

void outside_destroy(struct outside *outside)
{
    if (!outside)
        return;
    free(outside->watch.threads);
    target_close(&outside->target);
    free(outside);
}

#include "agent/sampling/signals.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "agent/sampling/signal_chain.h"
#include "agent/sampling/stacks.h"
#include "agent/writers.h"

/* A new thread has every signal blocked for a moment. One that stays so is looked at now and then. */
#define EAGER_LISTINGS 8
#define LISTINGS_BETWEEN_LOOKS 32

/* The kernel's struct sigevent, whose member for a thread not every libc names. */
struct timer_event {
    void *value;
    int number, kind, tid;
    int padding[11];
};

#define NOTIFY_THREAD 4

struct ring signal_rings[SAMPLING_MAX_STREAMS];

static unsigned users;
static uint32_t installations;

/* ---- The handler ---- */

static void take_sample(struct ring *ring, const siginfo_t *info, const void *context)
{
    struct sample_record record = {SAMPLE_INTERRUPTED, .tid = writer_thread_id(), .time = time_now(CLOCK_MONOTONIC)};
    if (info->si_code == SI_TIMER) {
        /* Such a timer fires at most once in each of the kernel's ticks. */
        record.kind = SAMPLE_RUNNING;
        record.weight = ring->period * (1 + (int64_t)MAX(info->si_overrun, 0));
    }
    struct registers registers;
    registers_from_context(&registers, (const uint64_t *)context + MACHINE_CONTEXT_OFFSET / 8);
    struct stack_writer *stack = stacks_borrow_own(&registers, 0, STACK_MAX_BYTES);
    if (!stack) {
        ring_count_loss(ring);
        return;
    }
    record.size = (uint32_t)stack->size;
    ring_write(ring, &record, stack->bytes);
    stacks_return(stack);
}

static bool take_signal(const siginfo_t *info, const void *context)
{
    uintptr_t offset = (uintptr_t)info->si_value.sival_ptr - (uintptr_t)signal_rings;
    if ((info->si_code != SI_TIMER && info->si_code != SI_QUEUE) || offset >= sizeof signal_rings)
        return false;
    PRESERVE_ERRNO;
    struct ring *ring = &signal_rings[offset / sizeof *ring];
    if (writers_usable() && ring_enter(ring)) {
        take_sample(ring, info, context);
        ring_leave(ring);
    }
    return true;
}

static void install(void)
{
    if (signal_chain_is_first())
        return;
    signal_chain_enter(take_signal);
    fetch_add(&installations, 1);
}

void signals_begin(void)
{
    agent_lock();
    users++;
    install();
    agent_unlock();
}

uint32_t signals_keep_handler(void)
{
    if (!signal_chain_is_first()) {
        agent_lock();
        install();
        agent_unlock();
    }
    return load_ordered(&installations);
}

void signals_end(void)
{
    agent_lock();
    if (--users == 0)
        signal_chain_leave();
    agent_unlock();
}

void signals_forget_in_child(void)
{
    if (users > 0)
        signal_chain_leave();
    users = 0;
    memset(signal_rings, 0, sizeof signal_rings);
}

/* ---- Timers ---- */

/* A thread that waits for signals would take ours for its own, and its mask does not show that. */
static bool reaches_handler(const struct thread_watch *watch, uint32_t tid)
{
    if (!signal_chain_is_first())
        return false;
    char text[4096];
    thread_watch_read(watch, tid, "syscall", text, sizeof text);
    if (strtol(text, NULL, 10) == SYS_rt_sigtimedwait)
        return false;
    thread_watch_read(watch, tid, "status", text, sizeof text);
    const char *mask = strstr(text, "\nSigBlk:");
    return mask && !(strtoull(mask + strlen("\nSigBlk:"), NULL, 16) >> (SAMPLING_SIGNAL - 1) & 1);
}

/* As pthread_getcpuclockid makes it. */
clockid_t signals_thread_clock(uint32_t tid)
{
    return (clockid_t)(~tid << 3 | 6);
}

void signals_arm(struct ring *ring, const struct thread_watch *watch, struct watched_thread *thread)
{
    if (thread->timer >= 0 || (thread->listings > EAGER_LISTINGS && thread->listings % LISTINGS_BETWEEN_LOOKS != 0) ||
        !reaches_handler(watch, thread->tid))
        return;
    struct timer_event event = {ring, SAMPLING_SIGNAL, NOTIFY_THREAD, (int)thread->tid, {0}};
    int timer;
    if (syscall(SYS_timer_create, signals_thread_clock(thread->tid), &event, &timer) < 0)
        return;
    thread->timer = timer;
    /* A random phase gives a thread that runs for less than a period its fair chance. */
    int64_t now = time_now(CLOCK_MONOTONIC);
    struct itimerspec times = {timespec_of(ring->period), timespec_of(1 + hash_bytes(&now, sizeof now) % ring->period)};
    syscall(SYS_timer_settime, timer, 0, &times, NULL);
}

void signals_disarm(struct watched_thread *thread)
{
    if (thread->timer >= 0)
        syscall(SYS_timer_delete, thread->timer);
    thread->timer = -1;
}

bool signals_interrupt(struct ring *ring, const struct thread_watch *watch, const struct watched_thread *thread)
{
    siginfo_t info = {.si_signo = SAMPLING_SIGNAL, .si_code = SI_QUEUE};
    info.si_pid = (pid_t)watch->pid;
    info.si_value.sival_ptr = ring;
    return reaches_handler(watch, thread->tid) &&
           syscall(SYS_rt_tgsigqueueinfo, watch->pid, thread->tid, SAMPLING_SIGNAL, &info) == 0;
}

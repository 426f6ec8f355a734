#include "agent/sampling/signals.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/sampling/stacks.h"
#include "agent/writers.h"

#define SAMPLING_SIGNAL SIGURG

/* In `si_errno`, on a signal that was passed on. A host's handler may pass it back to the one that it replaced. */
#define PASSED_ON 0x52494E47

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

/* Several, so that a handler never reads one that is being written. */
static struct sigaction hosts_actions[4];
static uint32_t hosts_action;

/* ---- The handler ---- */

static bool is_function(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static void pass_on(int number, siginfo_t *info, ucontext_t *context)
{
    const struct sigaction *action = &hosts_actions[load_acquire(&hosts_action)];
    if (!is_function(action) || info->si_errno == PASSED_ON)
        return;
    info->si_errno = PASSED_ON;
    sigset_t mask = action->sa_mask;
    for (int other = 1; other < NSIG; other++)
        if (sigismember(&context->uc_sigmask, other) == 1 || (other == number && !(action->sa_flags & SA_NODEFER)))
            sigaddset(&mask, other);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (action->sa_flags & SA_SIGINFO)
        action->sa_sigaction(number, info, context);
    else
        action->sa_handler(number);
}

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

static void handle(int number, siginfo_t *info, void *context)
{
    uintptr_t offset = (uintptr_t)info->si_value.sival_ptr - (uintptr_t)signal_rings;
    if ((info->si_code != SI_TIMER && info->si_code != SI_QUEUE) || offset >= sizeof signal_rings) {
        pass_on(number, info, context);
        return;
    }
    PRESERVE_ERRNO;
    struct ring *ring = &signal_rings[offset / sizeof *ring];
    if (writers_usable() && ring_enter(ring)) {
        take_sample(ring, info, context);
        ring_leave(ring);
    }
}

static bool is_installed(struct sigaction *current)
{
    return sigaction(SAMPLING_SIGNAL, NULL, current) == 0 && current->sa_sigaction == handle;
}

static void remember(const struct sigaction *action)
{
    uint32_t next = (hosts_action + 1) % COUNT_OF(hosts_actions);
    hosts_actions[next] = *action;
    store_release(&hosts_action, next);
}

static void install(void)
{
    struct sigaction theirs, ours = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    if (is_installed(&theirs))
        return;
    remember(&theirs);
    ours.sa_flags |= is_function(&theirs) ? theirs.sa_flags & SA_RESTART : SA_RESTART;
    /* No other handler can then jump out of a walk. */
    sigfillset(&ours.sa_mask);
    if (sigaction(SAMPLING_SIGNAL, &ours, &theirs) == 0 && theirs.sa_sigaction != handle)
        remember(&theirs);
    fetch_add(&installations, 1);
}

static void uninstall(void)
{
    struct sigaction current;
    if (is_installed(&current))
        sigaction(SAMPLING_SIGNAL, &hosts_actions[hosts_action], NULL);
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
    struct sigaction current;
    if (!is_installed(&current)) {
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
        uninstall();
    agent_unlock();
}

void signals_forget_in_child(void)
{
    if (users > 0)
        uninstall();
    users = 0;
    memset(signal_rings, 0, sizeof signal_rings);
}

/* ---- Timers ---- */

/* One that waits for signals would take ours for its own, and its mask does not show that. */
static bool takes_signal(const struct thread_watch *watch, uint32_t tid)
{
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
        !takes_signal(watch, thread->tid))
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
    return takes_signal(watch, thread->tid) &&
           syscall(SYS_rt_tgsigqueueinfo, watch->pid, thread->tid, SAMPLING_SIGNAL, &info) == 0;
}

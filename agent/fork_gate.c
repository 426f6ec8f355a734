#include "agent/fork_gate.h"

#include <pthread.h>

#include "agent/host.h"

#define FORK_WAIT (100 * MILLISECOND)

static uint32_t inside, forkers;
static bool may_be_child;

static void before_fork(void)
{
    PRESERVE_ERRNO;
    fetch_add(&forkers, 1);
    int64_t deadline = time_now(CLOCK_MONOTONIC) + FORK_WAIT;
    for (uint32_t count; (count = load_ordered(&inside)) > 0 && time_now(CLOCK_MONOTONIC) < deadline;)
        futex_wait(&inside, count, 100 * MICROSECOND);
}

static void after_fork_in_parent(void)
{
    fetch_sub(&forkers, 1);
}

static void after_fork_in_child(void)
{
    may_be_child = true;
    inside = forkers = 0;
}

/* At load, since a fork before ringside_start counts too. */
__attribute__((constructor)) static void watch_forks(void)
{
    may_be_child = pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) != 0;
}

bool fork_gate_enter(void)
{
    fetch_add(&inside, 1);
    if (load_ordered(&forkers) == 0)
        return true;
    fork_gate_leave();
    return false;
}

void fork_gate_leave(void)
{
    fetch_sub(&inside, 1);
}

bool fork_gate_may_be_child(void)
{
    return may_be_child;
}

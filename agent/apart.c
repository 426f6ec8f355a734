#include "agent/apart.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "agent/connection.h"
#include "agent/fork_gate.h"
#include "agent/host.h"

#define CLOSE_RANGE_NUMBER 436 /* on both processors */
#define CLOSE_RANGE_IN_OWN_TABLE 2

#define GATE_ATTEMPTS 1000
#define GATE_PAUSE (100 * MICROSECOND)

enum table {
    TABLE_UNKNOWN,
    TABLE_SHARED,
    TABLE_OWN,
};

struct start {
    struct apart_task task;
    uint32_t table; /* a futex */
};

/* It grows only under the agent's lock, and never counts a thread that is not there. */
static uint32_t thread_count;

/* A thread takes a sanitizer's locks as it starts and ends. Returns whether the gate is to be left. */
static bool hold_up_forks(void)
{
    for (int attempt = 0; attempt < GATE_ATTEMPTS; attempt++) {
        if (fork_gate_enter())
            return true;
        futex_wait(&(uint32_t){0}, 0, GATE_PAUSE);
    }
    return false;
}

/* The kernel copies only the lowest descriptors. Closing a copy leaves the host's record locks alone. */
static enum table leave_hosts_table(int kept_fd)
{
    if (syscall(CLOSE_RANGE_NUMBER, kept_fd + 1, ~0U, CLOSE_RANGE_IN_OWN_TABLE) != 0)
        return TABLE_SHARED;
    if (kept_fd > 0)
        syscall(CLOSE_RANGE_NUMBER, 0, kept_fd - 1, 0);
    return TABLE_OWN;
}

static void *begin(void *argument)
{
    struct start *start = argument;
    struct apart_task task = start->task;
    store_ordered(&start->table, leave_hosts_table(task.kept_fd));
    futex_wake(&start->table);
    agent_lock();
    fetch_add(&thread_count, 1);
    agent_unlock();
    task.run(task.context);
    fetch_sub(&thread_count, 1);
    return NULL;
}

int apart_start(pthread_t *thread, struct apart_task task)
{
    struct start start = {task, TABLE_UNKNOWN};
    bool is_in_gate = hold_up_forks();
    int error = pthread_create(thread, NULL, begin, &start);
    while (!error && load_ordered(&start.table) == TABLE_UNKNOWN)
        futex_wait(&start.table, TABLE_UNKNOWN, SECOND);
    if (is_in_gate)
        fork_gate_leave();
    return error ? -error : load_ordered(&start.table) == TABLE_OWN;
}

uint32_t apart_thread_count(void)
{
    return load_ordered(&thread_count);
}

void apart_forget_in_child(void)
{
    thread_count = 0;
}

/* ---- The errand thread ---- */

static void await_turn(struct errand_thread *errands, bool of_errand)
{
    while (load_ordered(&errands->has_errand) != of_errand)
        futex_wait(&errands->has_errand, !of_errand, INT64_MAX);
}

static void give_turn(struct errand_thread *errands, bool to_errand)
{
    store_ordered(&errands->has_errand, to_errand);
    futex_wake(&errands->has_errand);
}

static void run_errands(void *context)
{
    struct errand_thread *errands = context;
    for (await_turn(errands, true); errands->run; await_turn(errands, true)) {
        errands->run(errands->context);
        give_turn(errands, false);
    }
}

void apart_prepare(struct errand_thread *errands)
{
    if (errands->exists)
        return;
    errands->has_errand = false;
    agent_lock();
    struct apart_task task = {run_errands, errands, connection_descriptor()};
    agent_unlock();
    errands->exists = apart_start(&errands->thread, task) >= 0;
}

void apart_run(struct errand_thread *errands, void (*run)(void *context), void *context)
{
    apart_prepare(errands);
    if (!errands->exists) {
        run(context);
        return;
    }
    errands->run = run;
    errands->context = context;
    give_turn(errands, true);
    await_turn(errands, false);
}

void apart_dismiss(struct errand_thread *errands)
{
    if (!errands->exists)
        return;
    bool is_in_gate = hold_up_forks();
    errands->run = NULL;
    give_turn(errands, true);
    pthread_join(errands->thread, NULL);
    errands->exists = false;
    if (is_in_gate)
        fork_gate_leave();
}

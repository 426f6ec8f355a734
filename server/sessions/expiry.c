#include "server/sessions/expiry.h"

#include "server/base/clock.h"
#include "server/base/limit_table.h"
#include "server/base/loop.h"
#include "server/base/state_lock.h"
#include "server/sessions/intake.h"

static struct process_list exited = TAILQ_HEAD_INITIALIZER(exited); /* in the order of their exits */
static size_t exited_count;
static uv_timer_t *timer;

static int64_t time_left(const struct process *process)
{
    return limits.exited_age - (clock_wall_now() - process->exited_at);
}

static void on_timer(uv_timer_t *handle)
{
    (void)handle;
    WITH_STATE_LOCK;
    for (struct process *first; (first = TAILQ_FIRST(&exited)) && time_left(first) <= 0;)
        intake_forget(first);
    expiry_review();
    loop_announce_change();
}

void expiry_review(void)
{
    const struct process *first = TAILQ_FIRST(&exited);
    if (!first)
        return;
    timer = timer ? timer : loop_create_timer(NULL);
    loop_start_timer(timer, on_timer, time_left(first));
}

void expiry_add(struct process *process)
{
    if (exited_count == LIMIT_EXITED_PROCESSES)
        expiry_make_room();
    TAILQ_INSERT_TAIL(&exited, process, among_exited);
    exited_count++;
    expiry_review();
}

void expiry_remove(struct process *process)
{
    TAILQ_REMOVE(&exited, process, among_exited);
    exited_count--;
}

static bool has_anything_to_show(const struct process *process)
{
    return process->events > 0 || process->lost > 0 || process->orphaned > 0 || process->error ||
           process->code.had_heap || process->pgo;
}

void expiry_note_successor(const struct process *successor)
{
    for (struct process *process = TAILQ_FIRST(&exited), *next; process; process = next) {
        next = TAILQ_NEXT(process, among_exited);
        if (process->pid != successor->pid)
            continue;
        /* Containers share pids, so where the server cannot see into them it takes having seen the process live on. */
        process->is_succeeded |= process->outer_pid ? process->outer_pid == successor->outer_pid
                                                    : process->outlived_its_agent && !successor->outer_pid;
        if (process->is_succeeded && !has_anything_to_show(process))
            intake_forget(process);
    }
}

void expiry_make_room(void)
{
    struct process *first = TAILQ_FIRST(&exited);
    if (first)
        intake_forget(first);
}

void expiry_close(void)
{
    loop_discard(timer);
    timer = NULL;
}

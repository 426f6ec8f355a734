#include "server/processes/code_refresh.h"

#include "server/base/limits.h"

static void ask_if_wanted(struct process *process)
{
    if (!process->feed || process->rundowns.running || process->rundowns.wanted == process->rundowns.asked)
        return;
    process->rundowns.asked = process->rundowns.wanted;
    process->rundowns.running = true;
    process->rundowns.progress_at = time_now(CLOCK_MONOTONIC);
    process->feed->request_rundown(process);
}

/* One that is running may have passed a range already, so the next is wanted. */
static void want_rundown(struct process *process)
{
    process->rundowns.wanted = process->rundowns.asked + 1;
    ask_if_wanted(process);
}

struct code_refresh code_refresh_begin(struct process *process, bool insist)
{
    if (process->feed)
        process->feed->catch_up(process);
    /* With less room than it has taken already, a rundown would likely starve again. */
    insist |=
        process->code.starved && memory_has_room(MEMORY_WORK, MIN(process->code.live_bytes, memory_share(SIZE_MAX)));
    struct code_refresh refresh = {
        .rundown = process->rundowns.asked + 1,
        .needs_rundown = process->feed && (insist || process->code.enumerated_heaps > 0),
        .began = time_now(CLOCK_MONOTONIC),
    };
    if (refresh.needs_rundown)
        want_rundown(process);
    return refresh;
}

bool code_refresh_succeeded(const struct code_refresh *refresh, const struct process *process)
{
    uint32_t ended = process->rundowns.asked - process->rundowns.running;
    return (int32_t)(ended - refresh->rundown) >= 0 ||
           (!refresh->needs_rundown && !code_map_in_doubt(&process->code, TIME_LATEST));
}

bool code_refresh_is_over(const struct code_refresh *refresh, const struct process *process)
{
    int64_t now = time_now(CLOCK_MONOTONIC);
    return code_refresh_succeeded(refresh, process) || !process->feed || !process->rundowns.running ||
           now - MAX(refresh->began, process->rundowns.progress_at) > LIMIT_AGENT_WAIT ||
           now - refresh->began > LIMIT_RUNDOWN_WAIT;
}

void code_refresh_note_loss(struct process *process, int64_t time)
{
    code_map_begin_doubt(&process->code, time);
    if (!process->rundowns.running)
        want_rundown(process);
}

void code_refresh_note_rundown(struct process *process, uint32_t serial, bool whole, int64_t time)
{
    if (serial == process->rundowns.asked)
        process->rundowns.running = false;
    if (whole) {
        code_map_end_doubt(&process->code, time);
        ask_if_wanted(process);
    } else {
        want_rundown(process);
    }
}

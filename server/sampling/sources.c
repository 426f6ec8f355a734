#include "server/sampling/sources.h"

#include <stdio.h>

#include "proto/atomics.h"
#include "server/sampling/sampler.h"

#define LONGEST_PAUSE (20 * MILLISECOND)
#define LONGEST_DEFERRAL (500 * MILLISECOND)
#define MAX_DEFERRED 128

/* Less processor time than this may go unsampled by chance. */
#define UNSAMPLED_PERCENT 10
#define UNSAMPLED_PERIODS 25
#define UNSAMPLED_TIME (100 * MILLISECOND)

/* Returns NULL, or why running threads cannot be sampled from outside. */
static const char *open_outside(struct sources *sources, struct error *error)
{
    const struct process *process = sources->process;
    if (!process->outer_pid)
        return "the server cannot see into its PID namespace";
    bool samples_blocked = sources->ledger.is_wall && !sources->agent.memory;
    sources->outside = outside_create(process->outer_pid, sources->remote, &sources->ledger, samples_blocked, error);
    sources->sampled_pid = (uint32_t)process->outer_pid;
    return sources->outside ? outside_open_events(sources->outside, &sources->rings)
                            : "the server may not look into it";
}

bool sources_open(struct sources *sources, uint32_t frequency, int wake_fd, struct error *error)
{
    struct process *process = sources->process;
    struct agent_stream *agent = &sources->agent;
    bool is_wall = sources->ledger.is_wall;
    perf_rings_open(&sources->rings, frequency);
    sources->sampled_pid = process->pid;
    sources->ended = INT64_MAX;
    if (process->agent_version && agent_stream_open(agent, process, &sources->rings, is_wall, wake_fd) &&
        agent->mechanism != MECHANISM_NONE) {
        sources->mechanism = agent->mechanism == MECHANISM_PERF ? "perf_event" : "signal";
        return true;
    }
    const char *obstacle = open_outside(sources, error);
    sources->mechanism = obstacle ? SAMPLER_BLIND_MECHANISM : "perf_event";
    if (!obstacle)
        return true;
    snprintf(sources->blind_reason, sizeof sources->blind_reason, "%s%s%s", agent->reason, agent->reason[0] ? "; " : "",
             obstacle);
    return (is_wall && (agent->memory || sources->outside)) ||
           fail(error, ERROR_CONFLICT, "%s (pid %u) cannot be sampled: %s", process->name, process->pid,
                sources->blind_reason);
}

/* False if a library that was loaded since the last report may be what cut the stack short. */
static bool enter_perf_sample(struct sources *sources, const struct perf_sample *sample, bool as_it_is)
{
    _Alignas(8) uint8_t bytes[8 * (1 + STACK_MAX_FRAMES)];
    struct stack_writer stack = stack_writer_of(bytes, sizeof bytes);
    if (!remote_unwind(sources->remote, &sample->registers, sample->stack, sample->stack_size, &stack) && !as_it_is)
        return false;
    uint32_t tid = sources->outside ? outside_inner_tid(sources->outside, sample->tid) : sample->tid;
    struct sample_record record = {SAMPLE_RUNNING, (uint32_t)stack.size, tid, 0, sample->time, sources->ledger.period};
    ledger_take(&sources->ledger, &record, bytes);
    return true;
}

static void take_perf_sample(void *context, const struct perf_sample *sample)
{
    struct sources *sources = context;
    /* Before Linux 5.13 a forked child inherits the events too. */
    if (sample->pid != sources->sampled_pid || sample->time > sources->ended ||
        enter_perf_sample(sources, sample, sources->deferred.count == MAX_DEFERRED))
        return;
    struct perf_sample copy = *sample;
    copy.stack = memcpy(allocate(sample->stack_size + 1), sample->stack, sample->stack_size);
    ARRAY_APPEND(&sources->deferred, copy);
}

void sources_retry(struct sources *sources, bool all)
{
    int64_t until =
        all ? INT64_MAX : MAX(remote_known_until(sources->remote), time_now(CLOCK_MONOTONIC) - LONGEST_DEFERRAL);
    size_t kept = 0;
    for (size_t i = 0; i < sources->deferred.count; i++) {
        struct perf_sample sample = sources->deferred.items[i];
        if (sample.time > until) {
            sources->deferred.items[kept++] = sample;
        } else {
            enter_perf_sample(sources, &sample, true);
            free((void *)sample.stack);
        }
    }
    sources->deferred.count = kept;
}

bool sources_read(struct sources *sources)
{
    if (sources->outside && sources->ended == INT64_MAX)
        sources->step_at = outside_step(sources->outside);
    bool sound = agent_stream_read(&sources->agent, &sources->ledger);
    sources_retry(sources, false);
    perf_rings_read(&sources->rings, take_perf_sample, sources);
    return sound;
}

int64_t sources_patience(const struct sources *sources)
{
    int64_t patience = MAX(perf_rings_patience(&sources->rings), MILLISECOND);
    if (sources->outside)
        patience = MIN(patience, MAX(sources->step_at - time_now(CLOCK_MONOTONIC), 0));
    return MIN(patience, sources->ledger.once ? 2 * MILLISECOND : LONGEST_PAUSE);
}

void sources_stop(struct sources *sources)
{
    sources->ended = time_now(CLOCK_MONOTONIC);
    agent_stream_stop(&sources->agent);
    if (sources->outside)
        sources->missed_threads = outside_finish(sources->outside, &sources->processor_time);
}

bool sources_are_done(const struct sources *sources)
{
    return sources->agent.memory ? agent_stream_is_done(&sources->agent) : sources->ended != INT64_MAX;
}

uint64_t sources_lost(const struct sources *sources)
{
    return perf_rings_lost(&sources->rings) + (sources->agent.memory ? load_relaxed(&sources->agent.memory->lost) : 0);
}

uint32_t sources_pauses(const struct sources *sources)
{
    return sources->agent.memory ? load_relaxed(&sources->agent.memory->pauses) : 0;
}

/* 0 if chance could account for it. */
static int unsampled_percent(const struct sources *sources)
{
    const struct sampling_memory *memory = sources->agent.memory;
    double used = (double)(memory ? load_relaxed(&memory->processor_time) : sources->processor_time);
    double period = (double)sources->ledger.period;
    double missing = used - (double)sources->ledger.processor_time - (double)sources_lost(sources) * period;
    bool notable =
        missing > MAX(UNSAMPLED_PERIODS * period, (double)UNSAMPLED_TIME) && 100 * missing > UNSAMPLED_PERCENT * used;
    return notable ? (int)(100 * missing / used) : 0;
}

char *sources_first_warning(const struct sources *sources)
{
    return sources->blind_reason[0] ? format_string(SAMPLER_BLIND ": %s", sources->blind_reason) : NULL;
}

char *sources_last_warning(const struct sources *sources)
{
    const struct sampling_memory *memory = sources->agent.memory;
    int percent = unsampled_percent(sources);
    if (sources->missed_threads || (memory && load_relaxed(&memory->unwatched)))
        return copy_string("some threads could not be looked at, so the time that they were blocked has no stack");
    if (perf_rings_may_hide_losses(&sources->rings))
        return copy_string(
            "the server fell behind, and samples may have been lost that only Linux 6.0 or later counts");
    if (percent && !sources->ledger.is_wall && !sources_pauses(sources))
        return format_string("%d%% of its processor time was not sampled: %s", percent,
                             strcmp(sources->mechanism, "signal") == 0
                                 ? "it went to threads that were short-lived, or that block SIGURG"
                                 : "it went to threads that were short-lived, or to the kernel, which takes privilege");
    return NULL;
}

void sources_close(struct sources *sources)
{
    agent_stream_close(&sources->agent);
    perf_rings_close(&sources->rings);
    outside_destroy(sources->outside);
    free(sources->deferred.items);
}

#include "server/profiles/profiler.h"

#include <stdio.h>

#include "server/base/clock.h"
#include "server/base/limits.h"
#include "server/naming/namer.h"

struct waiting_sample {
    uint64_t stack;
    uint64_t weight;
    uint32_t tid;
};

/* A profile in the making. */
struct window {
    struct profile *profile;
    struct stack_namer *namer;
    ARRAY_OF(struct waiting_sample) waiting;
};

struct profiler {
    LIST_ENTRY(profiler) link;
    struct process *process;
    struct sampler *sampler;
    struct window *present; /* NULL once the sampler has finished */
    struct window *ended;
    uint64_t lost_before; /* in the windows that have ended */
    uint32_t pauses_before;
    bool stopped;
};

static LIST_HEAD(, profiler) profilers;

static void take_names(void *context, uint64_t first, const uint32_t *nodes, size_t count)
{
    struct window *window = context;
    struct profile *profile = window->profile;
    size_t kept = 0;
    for (size_t i = 0; i < window->waiting.count; i++) {
        struct waiting_sample sample = window->waiting.items[i];
        if (sample.stack - first < count)
            profile_add(profile, profile->origins.items[0], sample.tid, nodes[sample.stack - first], sample.weight);
        else
            window->waiting.items[kept++] = sample;
    }
    window->waiting.count = kept;
}

static struct window *open_window(struct process *process, struct profile_options options)
{
    struct window *window = allocate_zeroed(sizeof *window);
    window->profile = profile_create(options);
    profile_add_origin(window->profile, process->origin);
    window->namer = stack_namer_create(process, window->profile->table, take_names, window);
    return window;
}

/* Returns its profile. */
static struct profile *close_window(struct window *window)
{
    if (!window)
        return NULL;
    struct profile *profile = window->profile;
    stack_namer_destroy(window->namer);
    free(window->waiting.items);
    free(window);
    return profile;
}

static void take_sample(void *context, const struct sample *sample)
{
    struct window *window = ((struct profiler *)context)->present;
    bool has_room = window->waiting.count < LIMIT_UNNAMED_STACK_BYTES / sizeof(struct waiting_sample);
    uint64_t stack = has_room ? stack_namer_add(window->namer, sample) : 0;
    if (!stack) {
        window->profile->lost++;
        profile_warn(window->profile, "the server had no room for the stacks of some samples", false);
        return;
    }
    ARRAY_APPEND(&window->waiting, ((struct waiting_sample){stack, (uint64_t)sample->weight, sample->tid}));
}

struct profiler *profiler_start(struct process *process, struct profile_options options, struct error *error)
{
    struct profiler *profiler = allocate_zeroed(sizeof *profiler);
    struct sampler_request request = {options.mode, options.frequency, .take = take_sample, .context = profiler};
    profiler->process = process_hold(process);
    profiler->present = open_window(process, options);
    LIST_INSERT_HEAD(&profilers, profiler, link);
    profiler->sampler = sampler_start(process, &request, error);
    if (profiler->sampler)
        return profiler;
    profiler_destroy(profiler);
    return NULL;
}

const struct sampler_status *profiler_status(const struct profiler *profiler)
{
    return sampler_status(profiler->sampler);
}

static void end_window(struct profiler *profiler, int64_t time)
{
    const struct sampler_status *status = profiler_status(profiler);
    struct profile *profile = profiler->present->profile;
    profile->to = time;
    profile->from = profile->from ? profile->from : status->began ? status->began : time;
    profile->lost += status->lost - profiler->lost_before;
    profiler->lost_before = status->lost;
    snprintf(profile->sampler, sizeof profile->sampler, "%s", status->mechanism ? status->mechanism : "");
    for (size_t i = 0; i < status->warning_count; i++)
        profile_warn(profile, status->warnings[i], false);
    uint32_t pauses = sampler_pauses(profiler->sampler);
    if (pauses != profiler->pauses_before)
        profile_warn(profile, SAMPLER_PAUSED, true);
    profiler->pauses_before = pauses;
    if (sampler_early_end(status))
        profile_warn(profile, sampler_early_end(status), true);
    profiler->ended = profiler->present;
    profiler->present = NULL;
}

bool profiler_cut(struct profiler *profiler)
{
    if (profiler->ended || profiler_status(profiler)->state != SAMPLER_RUNNING || profiler->stopped)
        return false;
    end_window(profiler, clock_wall_now());
    profiler->present = open_window(profiler->process, profiler->ended->profile->options);
    profiler->present->profile->from = profiler->ended->profile->to;
    return true;
}

void profiler_stop(struct profiler *profiler)
{
    if (!profiler->stopped)
        sampler_stop(profiler->sampler);
    profiler->stopped = true;
}

struct profile *profiler_take(struct profiler *profiler)
{
    const struct sampler_status *status = profiler_status(profiler);
    if (!profiler->ended && profiler->present && status->state == SAMPLER_FINISHED)
        end_window(profiler, status->ended ? status->ended : clock_wall_now());
    if (!profiler->ended || !stack_namer_finish(profiler->ended->namer))
        return NULL;
    struct profile *profile = close_window(profiler->ended);
    profiler->ended = NULL;
    profile_warn_of_unnamed(profile);
    return profile;
}

bool profiler_is_spent(const struct profiler *profiler)
{
    return !profiler->present && !profiler->ended;
}

void profiler_destroy(struct profiler *profiler)
{
    if (!profiler)
        return;
    LIST_REMOVE(profiler, link);
    sampler_destroy(profiler->sampler);
    profile_destroy(close_window(profiler->present));
    profile_destroy(close_window(profiler->ended));
    process_release(profiler->process);
    free(profiler);
}

void profilers_interrupt(void)
{
    struct profiler *profiler;
    LIST_FOREACH (profiler, &profilers, link) {
        if (profiler->present && !profiler->stopped)
            profile_warn(profiler->present->profile, "the server was shut down", true);
        profiler_stop(profiler);
    }
}

/* Each sampler has a thread, since it waits for an agent and reads files. */
#include "server/sampling/sampler.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "server/base/clock.h"
#include "server/base/loop.h"
#include "server/base/state_lock.h"
#include "server/processes/native_refresh.h"
#include "server/sampling/raw_stack.h"
#include "server/sampling/sources.h"

_Static_assert(LIMIT_SAMPLER_FREQUENCY == SAMPLING_MAX_FREQUENCY && LIMIT_PROCESS_SAMPLERS == SAMPLING_MAX_STREAMS,
               "the limits are the agent's");

#define DELIVERY_PERIOD (15 * MILLISECOND)
#define SAMPLES_BETWEEN_YIELDS 64
#define MODULE_CHECK_PERIOD (500 * MILLISECOND)
#define URGENT_CHECK_PERIOD (50 * MILLISECOND)
#define SHORT_PAUSE (500 * MICROSECOND)

struct sampler {
    LIST_ENTRY(sampler) link; /* while its thread runs */
    unsigned owners;
    struct sampler_request request;
    struct sampler_status status;
    uint32_t pauses; /* once it has finished */
    bool is_stopping;
    int wake_fd; /* readable once it is stopping */
    struct process *process;

    /* The thread's own. */
    struct sources sources;
    uint64_t unreadable;
    int64_t delivered_at, checked_at; /* CLOCK_MONOTONIC */
    struct sample_frame frames[LIMIT_STACK_FRAMES];
};

static LIST_HEAD(, sampler) samplers;
static bool is_closed;

static void release(struct sampler *sampler)
{
    if (--sampler->owners > 0)
        return;
    process_release(sampler->process);
    close(sampler->wake_fd);
    for (size_t i = 0; i < sampler->status.warning_count; i++)
        free((char *)sampler->status.warnings[i]);
    free(sampler);
}

/* ---- With the state lock ---- */

/* Takes over the text. NULL is ignored. */
static void add_warning(struct sampler_status *status, const char *text)
{
    if (text)
        status->warnings[status->warning_count++] = text;
}

static void ask_for_thread_names(struct process *process)
{
    if (process->feed && process->feed->name_threads)
        process->feed->name_threads(process);
}

static void name_thread(struct sampler *sampler, const struct sample_record *record)
{
    char name[THREAD_NAME_BYTES] = {0};
    memcpy(name, record + 1, MIN(record->size, sizeof name - 1));
    /* An agent knows better: a thread may have given it a longer name than the kernel has. */
    if (!sampler->process->agent_version || !origin_thread_name(sampler->process->origin, record->tid).text[0])
        origin_name_thread(sampler->process->origin, record->tid, name);
}

static void deliver_sample(struct sampler *sampler, const struct sample_record *record, int64_t now)
{
    struct sample sample = {
        .time = MIN(MAX(record->time, 0), now) + clock_wall_offset(),
        .weight = record->weight,
        .tid = record->tid,
        .blocked = record->kind == SAMPLE_BLOCKED,
    };
    if (raw_stack_read(record + 1, record->size, sampler->frames, &sample))
        sampler->request.take(sampler->request.context, &sample);
    else
        sampler->unreadable++;
}

static void deliver(struct sampler *sampler)
{
    struct process *process = sampler->process;
    struct buffer *entries = &sampler->sources.ledger.entries;
    int64_t now = sampler->delivered_at = time_now(CLOCK_MONOTONIC);
    if (entries->length > 0 && process->feed)
        process->feed->catch_up(process);
    for (size_t offset = 0, count = 1; offset < entries->length && sampler->request.take; count++) {
        const struct sample_record *record = (const void *)(entries->bytes + offset);
        offset += sample_record_bytes(record->size);
        if (record->kind == SAMPLE_THREAD_NAME)
            name_thread(sampler, record);
        else
            deliver_sample(sampler, record, now);
        if (count % SAMPLES_BETWEEN_YIELDS == 0)
            state_lock_yield();
    }
    if (entries->length > 0)
        loop_announce_change();
    entries->length = 0;
    sampler->status.lost = sources_lost(&sampler->sources) + sampler->unreadable;
    if (now - sampler->checked_at > (sampler->sources.deferred.count ? URGENT_CHECK_PERIOD : MODULE_CHECK_PERIOD)) {
        sampler->checked_at = now;
        native_check(process);
    }
    remote_refresh(sampler->sources.remote);
}

/* ---- The thread ---- */

static void pause_for(const struct sampler *sampler, int64_t duration, bool until_stopped)
{
    struct timespec time = timespec_of(duration);
    ppoll(&(struct pollfd){sampler->wake_fd, POLLIN, 0}, until_stopped, &time, NULL);
}

/* The server unwinds by the modules that it knows, so it first hears of them. */
static bool await_modules(struct sampler *sampler)
{
    WITH_STATE_LOCK;
    struct process *process = sampler->process;
    ask_for_thread_names(process);
    native_check(process);
    for (int64_t start = sampler->checked_at = time_now(CLOCK_MONOTONIC);
         (process->native.checking || !process->native.latest.ended) && process->feed && !sampler->is_stopping &&
         time_now(CLOCK_MONOTONIC) - start < LIMIT_AGENT_WAIT;) {
        state_unlock();
        pause_for(sampler, SHORT_PAUSE, true);
        state_lock();
    }
    remote_refresh(sampler->sources.remote);
    return process->feed && !sampler->is_stopping;
}

static void note_start(struct sampler *sampler)
{
    WITH_STATE_LOCK;
    sampler->status.state = SAMPLER_RUNNING;
    sampler->status.mechanism = sampler->sources.mechanism;
    sampler->status.began = clock_wall_now();
    add_warning(&sampler->status, sources_first_warning(&sampler->sources));
    loop_announce_change();
}

static bool read_sources(struct sampler *sampler, struct error *error)
{
    return sources_read(&sampler->sources) || fail(error, ERROR_CONFLICT, "%s (pid %u) has corrupted its samples",
                                                   sampler->process->name, sampler->process->pid);
}

static bool has_exited(const struct sampler *sampler)
{
    WITH_STATE_LOCK;
    return !sampler->process->feed;
}

/* An agent stops unasked when its connection ends. If the process has ended too, that shows within a moment. */
static bool explain_agents_end(struct sampler *sampler, struct error *error)
{
    for (int64_t start = time_now(CLOCK_MONOTONIC); time_now(CLOCK_MONOTONIC) - start < LIMIT_AGENT_WAIT;) {
        if (has_exited(sampler))
            return true;
        pause_for(sampler, 10 * SHORT_PAUSE, false);
    }
    return fail(error, ERROR_CONFLICT, "the agent of %s (pid %u) has stopped sampling", sampler->process->name,
                sampler->process->pid);
}

static bool sample_until_stopped(struct sampler *sampler, struct error *error)
{
    struct sources *sources = &sampler->sources;
    int64_t deadline = sampler->request.once ? time_now(CLOCK_MONOTONIC) + LIMIT_STACKS_WAIT : INT64_MAX;
    for (;; pause_for(sampler, sources_patience(sources), true)) {
        if (!read_sources(sampler, error))
            return false;
        if (sources_are_done(sources))
            return explain_agents_end(sampler, error);
        WITH_STATE_LOCK;
        int64_t now = time_now(CLOCK_MONOTONIC);
        if (now - sampler->delivered_at >= DELIVERY_PERIOD)
            deliver(sampler);
        if (sampler->is_stopping || !sampler->process->feed || ledger_is_complete(&sources->ledger) ||
            (now > deadline && (sources->ledger.had_round || now > deadline + LIMIT_SAMPLER_START_WAIT)))
            return true;
    }
}

static bool take_the_rest(struct sampler *sampler, struct error *error)
{
    struct sources *sources = &sampler->sources;
    state_lock();
    sampler->status.ended = clock_wall_now();
    ask_for_thread_names(sampler->process);
    state_unlock();
    sources_stop(sources);
    for (;; pause_for(sampler, SHORT_PAUSE, false)) {
        bool is_last = sources_are_done(sources) || has_exited(sampler) ||
                       time_now(CLOCK_MONOTONIC) - sources->ended > LIMIT_AGENT_WAIT;
        if (!read_sources(sampler, error))
            return false;
        if (is_last)
            return true;
    }
}

static void finish(struct sampler *sampler, const struct error *error)
{
    struct sources *sources = &sampler->sources;
    sources_retry(sources, true);
    ledger_settle(&sources->ledger);
    WITH_STATE_LOCK;
    struct sampler_status *status = &sampler->status;
    deliver(sampler);
    if (status->began)
        add_warning(status, sources_last_warning(sources));
    status->ended = status->ended ? status->ended : clock_wall_now();
    status->process_exited = !sampler->process->feed && sampler->process->exited_at <= status->ended;
    status->failed = error && !status->process_exited && (status->began || !sampler->is_stopping);
    if (status->failed)
        status->failure = *error;
    sampler->pauses = sources_pauses(sources);
    status->state = SAMPLER_FINISHED;
    loop_announce_change();
}

static void *run(void *argument)
{
    struct sampler *sampler = argument;
    struct sources *sources = &sampler->sources;
    struct error error;
    pthread_setname_np(pthread_self(), "sampler");
    bool sound = true;
    if (await_modules(sampler) &&
        (sound = sources_open(sources, sampler->request.frequency, sampler->wake_fd, &error))) {
        note_start(sampler);
        sound = sample_until_stopped(sampler, &error) && take_the_rest(sampler, &error);
    }
    finish(sampler, sound ? NULL : &error);
    sources_close(sources);
    remote_destroy(sources->remote);
    buffer_free(&sources->ledger.entries);
    WITH_STATE_LOCK;
    LIST_REMOVE(sampler, link);
    release(sampler);
    return NULL;
}

/* ---- The interface ---- */

static bool has_room(const struct process *process, struct error *error)
{
    size_t all = 0, its_own = 0;
    const struct sampler *sampler;
    LIST_FOREACH (sampler, &samplers, link) {
        all++;
        its_own += sampler->process == process && sampler->status.state != SAMPLER_FINISHED;
    }
    if (!process->feed || is_closed)
        return fail(error, ERROR_CONFLICT, "%s (pid %u) has exited", process->name, process->pid);
    if (its_own >= LIMIT_PROCESS_SAMPLERS)
        return fail(error, ERROR_LIMIT, "%s (pid %u) is being sampled %d times already", process->name, process->pid,
                    LIMIT_PROCESS_SAMPLERS);
    if (all >= LIMIT_SAMPLERS)
        return fail(error, ERROR_LIMIT, "%d samplers are running already", LIMIT_SAMPLERS);
    return memory_admit(MEMORY_WORK, 0, "a new profile", error);
}

struct sampler *sampler_start(struct process *process, const struct sampler_request *request, struct error *error)
{
    if (!has_room(process, error))
        return NULL;
    struct sampler *sampler = allocate_zeroed(sizeof *sampler);
    sampler->owners = 1;
    sampler->request = *request;
    sampler->process = sampler->sources.process = process_hold(process);
    sampler->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    sampler->sources.remote = remote_create(process);
    sampler->sources.ledger = (struct ledger){
        .is_wall = request->mode == SAMPLER_WALL, .once = request->once, .period = SECOND / request->frequency};
    pthread_t thread;
    if (sampler->wake_fd < 0 || pthread_create(&thread, NULL, run, sampler) != 0) {
        error_set(error, ERROR_LIMIT, "the server is out of threads or descriptors");
        remote_destroy(sampler->sources.remote);
        release(sampler);
        return NULL;
    }
    pthread_detach(thread);
    sampler->owners++;
    LIST_INSERT_HEAD(&samplers, sampler, link);
    return sampler;
}

void sampler_stop(struct sampler *sampler)
{
    if (!sampler->is_stopping)
        eventfd_write(sampler->wake_fd, 1);
    sampler->is_stopping = true;
}

const struct sampler_status *sampler_status(const struct sampler *sampler)
{
    return &sampler->status;
}

/* After a pause, the loop may end a profile before the sampler's thread has run again. */
uint32_t sampler_pauses(const struct sampler *sampler)
{
    return sampler->status.state == SAMPLER_RUNNING ? sources_pauses(&sampler->sources) : sampler->pauses;
}

const char *sampler_early_end(const struct sampler_status *status)
{
    return status->failed ? status->failure.detail : status->process_exited ? "the process exited" : NULL;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    sampler_stop(sampler);
    sampler->request.take = NULL;
    release(sampler);
}

void samplers_close(void)
{
    for (;; nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL)) {
        WITH_STATE_LOCK;
        is_closed = true;
        if (LIST_EMPTY(&samplers))
            return;
        struct sampler *sampler;
        LIST_FOREACH (sampler, &samplers, link)
            sampler_stop(sampler);
    }
}

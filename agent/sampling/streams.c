#include "agent/sampling/streams.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "agent/apart.h"
#include "agent/sampling/signals.h"
#include "agent/sampling/stacks.h"
#include "agent/writers.h"
#include "proto/sampling/perf_events.h"

/* Timers and rounds need to know of each thread. Perf events find new ones by themselves, and need only names. */
#define LIST_PERIOD (20 * MILLISECOND)
#define NAME_PERIOD (250 * MILLISECOND)
#define LONGEST_SLEEP (250 * MILLISECOND)
#define SEND_WAIT (5 * SECOND)

struct stream {
    struct thread_watch watch;
    struct perf_opening opening;
    struct sampling_request request;
    struct ring *ring;
    struct owned_fd socket;
    enum signal_policy signals;
    enum sampler_choice choice;
    uint32_t generation;
    enum mechanism mechanism;
    bool has_handler;
    uint32_t installations; /* of the handler, as of when its timers were made */
    bool is_paused;
    uint32_t heartbeat;
    int64_t heard_at;
};

static struct slot {
    struct stream *stream;
    pthread_t thread;
    bool has_thread; /* which has given up the slot, and is yet to be joined */
} slots[SAMPLING_MAX_STREAMS];
static uint32_t generation; /* a stream of an earlier one is to stop */

static struct stream *stream_of(struct thread_watch *watch)
{
    return CONTAINER_OF(watch, struct stream, watch);
}

/* ---- For the watch ---- */

static bool write_record(struct thread_watch *watch, const struct sample_record *record, const void *payload)
{
    return ring_write(stream_of(watch)->ring, record, payload);
}

static uint64_t activity_of(struct thread_watch *watch, uint32_t tid)
{
    (void)watch;
    struct timespec used;
    return clock_gettime(signals_thread_clock(tid), &used) == 0 ? (uint64_t)(used.tv_sec * SECOND + used.tv_nsec) : 0;
}

static void walk(struct thread_watch *watch, const struct registers *registers, struct stack_writer *stack)
{
    (void)watch;
    stacks_walk_other(registers, stack);
}

static bool interrupt(struct thread_watch *watch, struct watched_thread *thread)
{
    return signals_interrupt(stream_of(watch)->ring, watch, thread);
}

static void arm(struct thread_watch *watch, struct watched_thread *thread)
{
    signals_arm(stream_of(watch)->ring, watch, thread);
}

static void disarm(struct thread_watch *watch, struct watched_thread *thread)
{
    (void)watch;
    signals_disarm(thread);
}

/* ---- Starting ---- */

static int send_notice(int socket, enum notice_type type, uint32_t value, const char *reason, int fd)
{
    struct sampling_notice notice = {type, value, time_now(CLOCK_MONOTONIC), time_now(CLOCK_REALTIME), {0}};
    snprintf(notice.reason, sizeof notice.reason, "%s", reason);
    int error = packet_send(socket, &notice, sizeof notice, &(struct descriptors){{fd}, fd >= 0});
    return error == -ETOOMANYREFS ? -EAGAIN : error;
}

static int pass_event(struct perf_opening *opening, int fd, uint32_t processor)
{
    return send_notice(owned_fd_get(&CONTAINER_OF(opening, struct stream, opening)->socket), NOTICE_EVENT, processor,
                       "", fd);
}

/* Returns NULL, or why not. */
static const char *open_perf_events(struct stream *stream)
{
    if (stream->choice == SAMPLER_CHOICE_SIGNAL)
        return "RINGSIDE_SAMPLER asks for signals";
    if (stream->request.plan.max_events == 0)
        return "the server has no room for perf events";
    if (sampler_heeds_seccomp(stream->choice) && prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0)
        return "it runs under a seccomp filter";
    /* The lock keeps a fork from taking a copy of an event, which would outlive the server's. */
    stream->opening = (struct perf_opening){
        .plan = &stream->request.plan, .lock = agent_lock, .unlock = agent_unlock, .take = pass_event};
    int error = perf_events_open(&stream->watch, &stream->opening);
    return !error ? NULL : error == -E2BIG ? "it has too many threads for perf events" : "it may not open perf events";
}

static void choose_mechanism(struct stream *stream, char *reason, size_t capacity)
{
    bool may_signal = sampler_may_signal(stream->choice, stream->signals);
    /* A runtime's walker must see the stack while it stands. */
    const char *obstacle = may_signal && stacks_have_walker() ? "" : open_perf_events(stream);
    stream->mechanism = !obstacle ? MECHANISM_PERF : may_signal ? MECHANISM_SIGNAL : MECHANISM_NONE;
    if (stream->mechanism == MECHANISM_NONE)
        snprintf(reason, capacity, "%s, and %s", obstacle,
                 stream->signals == SIGNALS_OFF ? "RINGSIDE_SIGNALS is off" : "RINGSIDE_SAMPLER asks for perf events");

    struct thread_watch *watch = &stream->watch;
    watch->list_period = stream->mechanism == MECHANISM_SIGNAL || watch->period ? LIST_PERIOD : NAME_PERIOD;
    watch->interrupt = stream->signals == SIGNALS_ALL && watch->period ? interrupt : NULL;
    stream->has_handler = stream->mechanism == MECHANISM_SIGNAL || watch->interrupt;
    if (stream->has_handler) {
        signals_begin();
        stream->installations = signals_keep_handler();
    }
    if (stream->mechanism == MECHANISM_SIGNAL) {
        watch->note_listed = arm;
        watch->note_gone = disarm;
        thread_watch_list(watch);
    }
}

static bool begin(struct stream *stream)
{
    char reason[sizeof(((struct sampling_notice *)0)->reason)] = "";
    bool possible = host_has_own_proc();
    if (possible)
        choose_mechanism(stream, reason, sizeof reason);
    int error = -EAGAIN;
    for (int64_t deadline = time_now(CLOCK_MONOTONIC) + SEND_WAIT; time_now(CLOCK_MONOTONIC) < deadline;) {
        error = send_notice(owned_fd_get(&stream->socket), possible ? NOTICE_READY : NOTICE_REFUSED, stream->mechanism,
                            possible ? reason : "it has no /proc of its own, and so cannot list its threads", -1);
        if (error != -EAGAIN)
            break;
        futex_wait(&(uint32_t){0}, 0, MILLISECOND);
    }
    agent_lock();
    owned_fd_close(&stream->socket);
    agent_unlock();
    return possible && !error;
}

/* ---- Running ---- */

/* The next listing makes new ones. */
static void drop_timers(struct thread_watch *watch)
{
    for (size_t i = 0; i < watch->count; i++) {
        signals_disarm(&watch->threads[i]);
        watch->threads[i].listings = 0;
    }
    watch->list_at = 0;
}

/* A timer that has fired while its signal was ignored may never fire again. */
static void keep_handler(struct stream *stream)
{
    uint32_t installations = signals_keep_handler();
    if (installations != stream->installations)
        drop_timers(&stream->watch);
    stream->installations = installations;
}

/* A stopped server still holds its perf events. These two requests act on all that the calling thread opened. */
static void set_paused(struct stream *stream, bool paused)
{
    struct thread_watch *watch = &stream->watch;
    stream->is_paused = paused;
    if (stream->mechanism == MECHANISM_PERF)
        prctl(paused ? PR_TASK_PERF_EVENTS_DISABLE : PR_TASK_PERF_EVENTS_ENABLE, 0, 0, 0, 0);
    drop_timers(watch);
    watch->last_round = 0;
    if (paused)
        fetch_add(&stream->ring->memory->pauses, 1);
}

static void check_lease(struct stream *stream, int64_t now)
{
    uint32_t heartbeat = load_relaxed(&stream->ring->memory->heartbeat);
    if (heartbeat != stream->heartbeat || !stream->heard_at)
        stream->heard_at = now;
    stream->heartbeat = heartbeat;
    if ((now - stream->heard_at > SAMPLING_LEASE) != stream->is_paused)
        set_paused(stream, !stream->is_paused);
}

/* Whether only the agent's threads are left, which must not keep the process alive. */
static bool host_has_ended(void)
{
    if (!writers_main_thread_exited())
        return false;
    /* The dead main thread still counts, and so does the control thread. */
    char status[4096];
    agent_lock();
    host_read_text("/proc/self/status", status, sizeof status);
    const char *threads = strstr(status, "\nThreads:");
    bool ended = threads && strtoul(threads + strlen("\nThreads:"), NULL, 10) <= 2 + apart_thread_count();
    agent_unlock();
    return ended;
}

static int64_t hosts_processor_time(void)
{
    return time_now(CLOCK_PROCESS_CPUTIME_ID) - time_now(CLOCK_THREAD_CPUTIME_ID);
}

static void serve(struct stream *stream)
{
    struct sampling_memory *memory = stream->ring->memory;
    int64_t used_before = hosts_processor_time();
    while (!load_acquire(&memory->stop) && load_ordered(&generation) == stream->generation && !host_has_ended()) {
        int64_t now = time_now(CLOCK_MONOTONIC), wake_at = now + LONGEST_SLEEP;
        check_lease(stream, now);
        if (!stream->is_paused) {
            if (stream->has_handler)
                keep_handler(stream);
            int64_t due = thread_watch_step(&stream->watch);
            wake_at = MIN(wake_at, due);
        }
        futex_wait(&memory->stop, 0, wake_at - time_now(CLOCK_MONOTONIC));
    }
    store_relaxed(&memory->processor_time, hosts_processor_time() - used_before);
}

static struct slot *slot_of(const struct stream *stream)
{
    return &slots[stream->ring - signal_rings];
}

static void release(struct stream *stream)
{
    slot_of(stream)->stream = NULL;
    owned_fd_close(&stream->socket);
    free(stream);
}

static void run(void *context)
{
    struct stream *stream = context;
    pthread_setname_np(pthread_self(), SAMPLING_THREAD_NAME);
    if (begin(stream))
        serve(stream);
    if (stream->opening.plan)
        prctl(PR_TASK_PERF_EVENTS_DISABLE, 0, 0, 0, 0);
    thread_watch_finish(&stream->watch);
    store_relaxed(&stream->ring->memory->unwatched, stream->watch.missed_some);
    if (stream->has_handler)
        signals_end();
    ring_close(stream->ring);
    agent_lock();
    slot_of(stream)->thread = pthread_self();
    slot_of(stream)->has_thread = true;
    release(stream);
    agent_unlock();
}

/* A thread that has given up its slot does nothing more. */
static void reap(struct slot *slot)
{
    if (!slot->has_thread)
        return;
    pthread_join(slot->thread, NULL);
    slot->has_thread = false;
}

/* The thread takes the socket with it, and the caller's table keeps no copy. If true, the stream may be gone. */
static bool start_thread(struct stream *stream, int socket)
{
    if (owned_fd_adopt(&stream->socket, fcntl(socket, F_DUPFD_CLOEXEC, socket)) != 0)
        return false;
    struct owned_fd callers_copy = stream->socket;
    pthread_t thread;
    agent_unlock();
    int result = apart_start(&thread, (struct apart_task){run, stream, callers_copy.number});
    agent_lock();
    if (result > 0)
        owned_fd_close(&callers_copy);
    return result >= 0;
}

/* Returns NULL, or why not. */
static const char *launch(const struct sampling_request *request, const struct descriptors *descriptors,
                          const struct settings *settings)
{
    size_t slot = 0;
    while (slot < COUNT_OF(slots) && slots[slot].stream)
        slot++;
    if (slot == COUNT_OF(slots))
        return "it is being sampled too many times at once";
    if (request->plan.frequency < 1 || request->plan.frequency > SAMPLING_MAX_FREQUENCY)
        return "its agent does not take that frequency";
    int64_t period = SECOND / request->plan.frequency;
    struct stream *stream = calloc(1, sizeof *stream);
    if (!stream || ring_open(&signal_rings[slot], descriptors->fds[SAMPLING_MEMORY], period) != 0) {
        free(stream);
        return "it has no memory for samples";
    }
    strcpy(stream->watch.folder, "/proc/self/task");
    stream->watch.pid = (uint32_t)getpid();
    stream->watch.period = request->is_wall ? period : 0;
    stream->watch.write = write_record;
    stream->watch.activity_of = activity_of;
    stream->watch.walk = walk;
    stream->request = *request;
    stream->ring = &signal_rings[slot];
    stream->socket = NO_OWNED_FD;
    stream->signals = settings->signals;
    stream->choice = settings->sampler;
    stream->generation = generation;
    reap(&slots[slot]);
    slots[slot].stream = stream;

    if (!start_thread(stream, descriptors->fds[SAMPLING_SOCKET])) {
        ring_close(stream->ring);
        release(stream);
        return "it is out of threads or descriptors";
    }
    return NULL;
}

void streams_start(const struct message *message, size_t size, const struct descriptors *descriptors,
                   const struct settings *settings)
{
    struct sampling_request request;
    if (size < sizeof request || descriptors->count <= SAMPLING_SOCKET)
        return;
    memcpy(&request, message, sizeof request);
    const char *refusal = launch(&request, descriptors, settings);
    if (refusal)
        send_notice(descriptors->fds[SAMPLING_SOCKET], NOTICE_REFUSED, 0, refusal, -1);
}

void streams_stop_all(void)
{
    fetch_add(&generation, 1);
    for (size_t i = 0; i < COUNT_OF(slots); i++)
        if (slots[i].stream)
            futex_wake(&signal_rings[i].memory->stop);
}

void streams_await_stopped(void)
{
    for (bool waiting = true; waiting;) {
        waiting = false;
        agent_lock();
        for (struct slot *slot = slots; slot < slots + COUNT_OF(slots); slot++) {
            waiting |= slot->stream && slot->stream->generation != generation;
            reap(slot);
        }
        agent_unlock();
        if (waiting)
            futex_wait(&(uint32_t){0}, 0, MILLISECOND);
    }
}

void streams_forget_in_child(void)
{
    for (size_t i = 0; i < COUNT_OF(slots); i++) {
        if (slots[i].stream)
            release(slots[i].stream);
        slots[i].has_thread = false;
    }
    signals_forget_in_child();
    stacks_continue_in_child();
}

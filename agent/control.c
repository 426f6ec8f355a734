#include "agent/control.h"

#include <pthread.h>
#include <signal.h>

#include "agent/apart.h"
#include "agent/code/copy.h"
#include "agent/code/report.h"
#include "agent/code/rundown.h"
#include "agent/connection.h"
#include "agent/introduction.h"
#include "agent/memory.h"
#include "agent/modules.h"
#include "agent/pgo/memory.h"
#include "agent/recorder/membership.h"
#include "agent/registry.h"
#include "agent/sampling/streams.h"
#include "agent/thread_names.h"
#include "agent/writers.h"
#include "proto/sampling/thread_watch.h"

#define FIRST_BACKOFF (10 * MILLISECOND)
#define LAST_BACKOFF (500 * MILLISECOND)
#define JOIN_TIMEOUT (200 * MILLISECOND)
#define PROMPT_SERVER (5 * MILLISECOND)
#define REPAIR_PAUSE (10 * MILLISECOND)
#define LAST_THREAD_POLL (100 * MILLISECOND)

enum {
    WAITING_FOR_RULES = 1 << 0,
    WAITING_FOR_RESUME = 1 << 1,
};

/*
 * One for each start. A thread whose socket the host has closed cannot be woken, so it may outlive its stop; it acts
 * only while it is `running`.
 */
struct control {
    pthread_t thread;
    uint32_t may_run; /* a futex */
    uint32_t stopped; /* a futex */
    uint32_t owners;  /* the thread, and whoever stops it */
    int64_t backoff;
    bool was_interrupted;
    bool is_holding_back;
    struct rundown rundown;
    struct errand_thread errands;
    ssize_t received_size; /* or a negative errno */
    union {
        struct message message;
        struct copy_code_request copy_code;
        uint8_t bytes[MESSAGE_MAX_BYTES];
    } received;
};

static struct control *running;
static struct settings settings;
static uint32_t rules_serial;
static uint32_t waiting; /* what ringside_start waits for; a futex */
static int64_t rules_deadline, resume_deadline;

static void stop_waiting(uint32_t reasons)
{
    if (fetch_and(&waiting, ~reasons) & reasons & WAITING_FOR_RESUME)
        connection_send(&(struct message){.type = MESSAGE_RESUMED}, sizeof(struct message), NULL);
    futex_wake(&waiting);
}

static void forget_server(void)
{
    registry_set_rules(NULL, 0);
    code_report_stop();
    membership_forget_server();
    streams_stop_all();
    stop_waiting(WAITING_FOR_RULES);
}

static bool try_to_connect(struct control *control, bool kept_rules)
{
    uint32_t flags =
        (kept_rules ? HELLO_KEPT_RULES : 0) | (load_ordered(&waiting) & WAITING_FOR_RESUME ? HELLO_SUSPENDED : 0);
    if (connection_open(&settings) == 0 && introduction_give(&settings, &control->rundown, flags, rules_serial) == 0) {
        pgo_memory_offer(true);
        return true;
    }
    connection_close();
    forget_server();
    return false;
}

static void take_rules(const struct message *message, size_t size)
{
    registry_set_rules(message + 1, size - sizeof *message);
    rules_serial = message->serial;
    struct rules_applied reply = {{MESSAGE_RULES_APPLIED, rules_serial}, load_ordered(&waiting) != 0};
    connection_send(&reply, sizeof reply, NULL);
    stop_waiting(WAITING_FOR_RULES);
}

static void obey(struct control *control, size_t size, const struct descriptors *descriptors)
{
    const struct message *message = &control->received.message;
    switch (size >= sizeof *message ? message->type : 0) {
    case MESSAGE_RULES:
        take_rules(message, size);
        pgo_memory_offer(false);
        modules_check();
        control->backoff = FIRST_BACKOFF;
        break;
    case MESSAGE_RUNDOWN:
        rundown_request(&control->rundown, message->serial);
        break;
    case MESSAGE_REPORT_MODULES:
        modules_request(message->serial);
        break;
    case MESSAGE_CHECK_MODULES:
        modules_check();
        break;
    case MESSAGE_NAME_THREADS:
        thread_names_request(message->serial);
        break;
    case MESSAGE_SAMPLE:
        streams_start(message, size, descriptors, &settings);
        break;
    case MESSAGE_RECLAIM:
        writers_reclaim();
        break;
    case MESSAGE_COLLECT:
        if (descriptors->count > 0)
            membership_follow_server(descriptors->fds[0]);
        break;
    case MESSAGE_RESUME:
        stop_waiting(WAITING_FOR_RESUME);
        break;
    case MESSAGE_COPY_CODE:
        if (size >= sizeof control->received.copy_code && descriptors->count > 0)
            code_copy_out(&control->received.copy_code, descriptors->fds[0]);
        connection_send(&(struct message){MESSAGE_CODE_COPIED, message->serial}, sizeof *message, NULL);
        break;
    default:
        break;
    }
}

/* If the host closed the socket, or its main thread interrupted us, the server is still there and its rules hold. */
static void handle_broken_socket(struct control *control)
{
    bool interrupted = writers_main_thread_exited() && !control->was_interrupted;
    bool repairable = interrupted || connection_descriptor() < 0;
    control->was_interrupted |= interrupted;
    if (!repairable)
        forget_server();
    connection_close();
    if (repairable)
        try_to_connect(control, true);
}

static void pause_for(struct control *control, int64_t duration)
{
    futex_wait(&control->stopped, 0, duration);
}

static void take_message(void *context)
{
    struct control *control = context;
    struct descriptors descriptors = {0};
    agent_lock();
    control->received_size =
        running == control ? connection_receive(&control->received, sizeof control->received, &descriptors) : 0;
    if (control->received_size > 0)
        obey(control, (size_t)control->received_size, &descriptors);
    descriptors_close(&descriptors);
    agent_unlock();
}

static ssize_t await_message(struct control *control, int64_t timeout)
{
    struct message next = {0};
    ssize_t size = connection_peek(&next, timeout);
    if (size <= 0)
        return size;
    /* These bring descriptors. So does a collection, but forked children need that one in the host's table. */
    if (next.type == MESSAGE_SAMPLE || next.type == MESSAGE_COPY_CODE)
        apart_run(&control->errands, take_message, control);
    else
        take_message(control);
    return control->received_size;
}

static void listen_to_server(struct control *control, int64_t timeout)
{
    ssize_t size = await_message(control, timeout);
    if (size > 0 || size == -EAGAIN || size == -EINTR)
        return;
    /* A host that has just closed everything is about to open files, and may count on the numbers that they get. */
    if (size == -EBADF)
        pause_for(control, REPAIR_PAUSE);
    apart_dismiss(&control->errands);
    agent_lock();
    if (running == control)
        handle_broken_socket(control);
    agent_unlock();
}

/* A process whose main thread called pthread_exit ends with its last thread, which must not be ours. */
static bool only_our_threads_are_left(const struct control *control)
{
    char status[4096];
    host_read_text("/proc/self/status", status, sizeof status);
    /* The dead main thread still counts. */
    return strstr(status, control->errands.exists ? "\nThreads:\t3\n" : "\nThreads:\t2\n") != NULL;
}

/* Reporting modules now would take the processor from the server, whose rules ringside_start is waiting for. */
static bool start_has_priority(void)
{
    return (load_ordered(&waiting) & WAITING_FOR_RULES) &&
           time_now(CLOCK_MONOTONIC) + 2 * PROMPT_SERVER < load_relaxed(&rules_deadline);
}

static void step_modules(void *context)
{
    struct control *control = context;
    for (enum modules_status status; !load_ordered(&control->stopped) && (status = modules_step()) != MODULES_IDLE;)
        if (status == MODULES_NO_ROOM)
            pause_for(control, MILLISECOND);
    modules_stop_stepping();
}

static void report_modules(struct control *control)
{
    bool was_holding_back = control->is_holding_back;
    control->is_holding_back = start_has_priority();
    if (control->is_holding_back)
        return;
    /* The thread that was just woken is often queued on this processor. */
    if (was_holding_back)
        pause_for(control, 50 * MICROSECOND);
    if (modules_have_work())
        apart_run(&control->errands, step_modules, control);
}

static void serve(struct control *control)
{
    enum rundown_status status = rundown_step(&control->rundown, true);
    report_modules(control);
    thread_names_step(&control->errands);
    if (status == RUNDOWN_NO_ROOM)
        pause_for(control, MILLISECOND);
    int64_t idle_timeout = writers_main_thread_exited() ? LAST_THREAD_POLL : NO_TIMEOUT;
    if (!load_ordered(&control->stopped))
        listen_to_server(control, status == RUNDOWN_IDLE ? idle_timeout : 0);
}

static void release(struct control *control)
{
    if (fetch_sub(&control->owners, 1) == 1)
        free(control);
}

static void *run(void *argument)
{
    struct control *control = argument;
    pthread_setname_np(pthread_self(), AGENT_THREAD_NAME);
    while (!load_ordered(&control->may_run))
        futex_wait(&control->may_run, false, SECOND);
    /* While ringside_start waits for rules its caller closes no file, so this is the time to copy the table. */
    if (!load_ordered(&control->stopped) && (load_ordered(&waiting) & WAITING_FOR_RULES))
        apart_prepare(&control->errands);
    for (bool retry = false;;) {
        agent_lock();
        bool ours = running == control;
        bool connected = ours && (connection_is_open() || (retry && try_to_connect(control, false)));
        agent_unlock();
        if (!ours || (writers_main_thread_exited() && only_our_threads_are_left(control)))
            break;
        retry = !connected;
        if (connected) {
            serve(control);
        } else {
            pause_for(control, control->backoff);
            control->backoff = MIN(2 * control->backoff, LAST_BACKOFF);
        }
    }
    apart_dismiss(&control->errands);
    streams_await_stopped();
    release(control);
    return NULL;
}

struct control *control_create(void)
{
    struct control *control = malloc(sizeof *control);
    if (!control)
        return fail_with(-ENOMEM);
    memset(control, 0, offsetof(struct control, received));
    control->owners = 2;
    control->backoff = FIRST_BACKOFF;
    /* The thread inherits this mask. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&control->thread, NULL, run, control);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!error)
        return control;
    free(control);
    return fail_with(-error);
}

static void set_and_wake(uint32_t *flag)
{
    store_ordered(flag, true);
    futex_wake(flag);
}

void control_discard(struct control *control)
{
    set_and_wake(&control->stopped);
    set_and_wake(&control->may_run);
    control_join(control);
}

static void launch(struct control *control, bool kept_rules)
{
    control->is_holding_back = load_ordered(&waiting) & WAITING_FOR_RULES;
    introduction_choose_instance();
    try_to_connect(control, kept_rules);
    running = control;
    set_and_wake(&control->may_run);
}

bool control_is_running(void)
{
    return running != NULL;
}

void control_start(struct control *control, const struct settings *given)
{
    settings = *given;
    int64_t now = time_now(CLOCK_MONOTONIC);
    store_relaxed(&rules_deadline, now + settings.connect_timeout);
    store_relaxed(&resume_deadline, now + settings.suspend);
    store_ordered(&waiting, WAITING_FOR_RULES | (settings.suspend > 0 ? WAITING_FOR_RESUME : 0));
    launch(control, false);
}

void control_restart_in_child(void)
{
    bool was_running = running != NULL, was_connected = connection_is_open();
    connection_forget();
    free(running);
    running = NULL;
    waiting = 0;
    /* No other thread is here to hold the loader's lock. */
    struct control *control = was_running && settings.follow_forks ? control_create() : NULL;
    if (control)
        launch(control, was_connected);
    else
        forget_server();
}

struct control *control_stop(void)
{
    struct control *control = running;
    if (!control)
        return NULL;
    running = NULL;
    modules_finish();
    forget_server();
    stop_waiting(WAITING_FOR_RESUME);
    if (memory_current())
        store_ordered(&memory_current()->header->stopped, 1);
    connection_close();
    set_and_wake(&control->stopped);
    return control;
}

void control_join(struct control *control)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    struct timespec deadline = timespec_of(time_now(CLOCK_REALTIME) + JOIN_TIMEOUT);
    if (pthread_equal(control->thread, pthread_self()) || pthread_timedjoin_np(control->thread, NULL, &deadline) != 0)
        pthread_detach(control->thread);
    release(control);
    pthread_setcancelstate(cancel_state, NULL);
}

static void wait_for(uint32_t reason, int64_t deadline)
{
    uint32_t reasons;
    while (((reasons = load_ordered(&waiting)) & reason) && time_now(CLOCK_MONOTONIC) < deadline)
        futex_wait(&waiting, reasons, deadline - time_now(CLOCK_MONOTONIC));
    if (reasons & reason) {
        agent_lock();
        stop_waiting(reason);
        agent_unlock();
    }
}

static void report_modules_if_server_is_slow(void)
{
    uint32_t reasons = load_ordered(&waiting);
    if (start_has_priority())
        futex_wait(&waiting, reasons, PROMPT_SERVER);
    while (start_has_priority() && modules_step() == MODULES_MORE)
        continue;
    modules_stop_stepping();
}

void control_wait_until_ready(void)
{
    report_modules_if_server_is_slow();
    wait_for(WAITING_FOR_RULES, load_relaxed(&rules_deadline));
    wait_for(WAITING_FOR_RESUME, load_relaxed(&resume_deadline));
}

#include "agent/lifecycle.h"

#include <pthread.h>

#include "agent/apart.h"
#include "agent/clock.h"
#include "agent/code/heaps.h"
#include "agent/code/lock.h"
#include "agent/context.h"
#include "agent/control.h"
#include "agent/counters.h"
#include "agent/listeners/delivery.h"
#include "agent/memory.h"
#include "agent/pgo/memory.h"
#include "agent/recorder/membership.h"
#include "agent/sampling/streams.h"
#include "agent/thread_names.h"
#include "agent/writers.h"
#include "config.h"

static int preparation_error;

/* Set before a fork, for the handlers after it. The child cannot look: its table of writers is wiped. */
static THREAD_LOCAL bool forking, forking_during_write;

static void before_fork(void)
{
    forking = writers_usable();
    if (!forking)
        return;
    forking_during_write = writer_is_busy() || counters_are_busy();
    agent_lock();
    counters_prepare_fork();
    pgo_memory_before_fork();
    code_lock();
}

static void after_fork_in_parent(void)
{
    if (!forking)
        return;
    code_unlock();
    pgo_memory_after_fork(false);
    agent_unlock();
}

static void after_fork_in_child(void)
{
    if (!forking)
        return;
    PRESERVE_ERRNO;
    code_unlock_in_child();
    membership_continue_in_child();
    context_continue_in_child();
    counters_continue_in_child();
    listeners_continue_in_child();
    apart_forget_in_child();
    streams_forget_in_child();
    pgo_memory_after_fork(true);
    memory_forget(forking_during_write);
    if (writers_prepare() == 0) {
        code_heaps_continue_in_child();
        thread_names_continue_in_child();
        control_restart_in_child();
    }
    agent_unlock();
}

static void prepare(void)
{
    PRESERVE_ERRNO;
    preparation_error = writers_prepare();
    if (!preparation_error)
        preparation_error = -pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

int lifecycle_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    return preparation_error ? preparation_error : writers_usable() ? 0 : -ECHILD;
}

static bool is_running(void)
{
    agent_lock();
    bool result = control_is_running();
    agent_unlock();
    return result;
}

static int start(const struct ringside_options *options)
{
    struct control *control = control_create();
    if (!control)
        return -errno;
    struct settings settings;
    agent_lock();
    bool is_first = !control_is_running();
    int error = is_first ? settings_read(&settings, options) : 0;
    if (is_first && !error) {
        code_heaps_prepare();
        pgo_memory_size_setting();
        control_start(control, &settings);
    }
    agent_unlock();
    if (!is_first || error)
        control_discard(control);
    return error;
}

int ringside_start(const struct ringside_options *options)
{
    PRESERVE_ERRNO;
    int error = lifecycle_prepare();
    if (error)
        return error;
    clock_choose();
    error = is_running() ? 0 : start(options);
    if (!error)
        control_wait_until_ready();
    return error;
}

int ringside_stop(void)
{
    PRESERVE_ERRNO;
    int error = lifecycle_prepare();
    if (error)
        return error;
    agent_lock();
    struct control *control = control_stop();
    agent_unlock();
    if (control)
        control_join(control);
    return 0;
}

const char *ringside_version(void)
{
    return PACKAGE_VERSION;
}

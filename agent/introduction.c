#include "agent/introduction.h"

#include <stdio.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/clock.h"
#include "agent/code/report.h"
#include "agent/connection.h"
#include "agent/counters.h"
#include "agent/memory.h"
#include "agent/modules.h"
#include "agent/schema_store.h"
#include "agent/thread_names.h"
#include "agent/writers.h"

/* So many steps of the first rundown come before the hello, so that a process which exits at once is still named. */
#define EAGER_RUNDOWN_STEPS 256

static uint64_t instance[2];

void introduction_choose_instance(void)
{
    if (getrandom(instance, sizeof instance, GRND_NONBLOCK) != sizeof instance) {
        instance[0] = (uint64_t)time_now(CLOCK_REALTIME);
        instance[1] = (uint64_t)getpid();
    }
}

static int say_hello(struct hello *hello, const struct settings *settings, int memfd)
{
    const struct shared_memory *memory = memory_current();
    hello->version = PROTOCOL_VERSION;
    memcpy(hello->instance, instance, sizeof instance);
    hello->pid = (uint32_t)getpid();
    hello->counter_kind = clock_kind;
    for (int i = 0; i < POOL_COUNT; i++)
        hello->pools[i] = memory->pools[i].shape;
    snprintf(hello->name, sizeof hello->name, "%s", settings->name);
    snprintf(hello->runtime, sizeof hello->runtime, "%s", settings->runtime);
    snprintf(hello->agent_version, sizeof hello->agent_version, "%s", ringside_version());
    snprintf(hello->warnings, sizeof hello->warnings, "%s", settings_warnings());

    int pidfd = host_lift_fd((int)syscall(SYS_pidfd_open, getpid(), 0));
    struct descriptors descriptors = {{[HELLO_MEMORY] = memfd, [HELLO_PIDFD] = pidfd}, pidfd < 0 ? 1 : 2};
    int error = connection_send(hello, sizeof *hello, &descriptors);
    if (pidfd >= 0)
        close(pidfd);
    return error;
}

int introduction_give(const struct settings *settings, struct rundown *rundown, uint32_t flags, uint32_t rules_serial)
{
    const struct shared_memory *old_memory = memory_current();
    int memfd = memory_open(settings->buffer_bytes);
    if (memfd < 0)
        return memfd;
    if (memory_current() != old_memory) {
        schema_store_publish_all();
        writers_leave_old_memory();
        counters_move_to(&memory_current()->annex->cells);
    }
    thread_names_start();
    store_relaxed(&memory_current()->header->stopped, 0);

    struct hello hello = {
        .message = {MESSAGE_HELLO, rules_serial},
        .flags = HELLO_ANNEX | flags,
        .ticks = counter_read_in_order(clock_kind),
        .wall_time = time_now(CLOCK_REALTIME),
    };
    modules_start();
    code_report_start();
    rundown_request(rundown, 0);
    for (int i = 0; i < EAGER_RUNDOWN_STEPS && rundown_step(rundown, false) == RUNDOWN_MORE; i++)
        continue;
    return say_hello(&hello, settings, memfd);
}

/*
 * Obeys its arguments and then its input, a command to a line, and answers each line with its counts as JSON.
 *
 *   start | stop           the agent
 *   deny=CALL | kill=CALL  a seccomp filter for perf_event_open or process_vm_readv
 *   WORKLOAD[=ARGUMENT]    starts a thread
 *   throttle=MICROSECONDS  a pause after each turn of every workload
 *   leave                  the main thread exits, with a line left in the buffer of its output
 *   quit                   the workloads end
 *   private                no other process of its user may read its memory
 *   unwalk                 removes the walker of the workload `interpreted`
 *   push=N | pop=N         installs handler 1 or 2 for SIGURG, or puts back what that replaced
 *   variant=N              installs handler 3, with a mask that depends on N
 *   await-agent | raise    waits until none of those is installed; raises SIGURG
 *   become PROGRAM…        only as an argument: runs the rest in its place
 *   exec=PROGRAM | report
 */
#include "tests/programs/sampled_host.h"

#include <inttypes.h>
#include <pthread.h>
#include <ringside.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/programs/seccomp.h"

struct counts counts;
static unsigned pause_microseconds;
static int64_t quit_at = INT64_MAX;

struct job {
    const struct workload *workload;
    char *argument;
};

DISTINCT static void *run_workload(void *argument)
{
    struct job job = *(struct job *)argument;
    free(argument);
    prctl(PR_SET_NAME, job.workload->name);
    while (time_now(CLOCK_MONOTONIC_COARSE) < load_relaxed(&quit_at)) {
        job.workload->turn(job.argument);
        fetch_add(&counts.turns, 1);
        if (load_relaxed(&pause_microseconds))
            usleep(load_relaxed(&pause_microseconds));
    }
    free(job.argument);
    return NULL;
}

static bool start_workload(const struct workload *workload, const char *name, const char *argument)
{
    while (workload->name && strcmp(workload->name, name) != 0)
        workload++;
    if (!workload->name)
        return false;
    struct job *job = malloc(sizeof *job);
    *job = (struct job){workload, strdup(argument)};
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    if (workload->stack_bytes)
        pthread_attr_setstacksize(&attributes, MAX(workload->stack_bytes, (size_t)sysconf(_SC_THREAD_STACK_MIN)));
    return pthread_create(&thread, &attributes, run_workload, job) == 0;
}

static bool forbid(const char *call, uint32_t verdict)
{
    return seccomp_forbid(strcmp(call, "perf_event_open") == 0 ? SYS_perf_event_open : SYS_process_vm_readv, verdict);
}

static bool obey(char *command)
{
    char *argument = strchrnul(command, '=');
    if (*argument)
        *argument++ = '\0';
    if (strcmp(command, "start") == 0)
        return ringside_start(NULL) == 0;
    if (strcmp(command, "stop") == 0)
        return ringside_stop() == 0;
    if (strcmp(command, "deny") == 0)
        return forbid(argument, SECCOMP_DENY);
    if (strcmp(command, "kill") == 0)
        return forbid(argument, SECCOMP_KILL);
    if (strcmp(command, "private") == 0)
        return prctl(PR_SET_DUMPABLE, 0) == 0;
    if (strcmp(command, "unwalk") == 0)
        return remove_script_walker();
    if (strcmp(command, "exec") == 0)
        return execlp(argument, argument, NULL) == 0;
    if (strcmp(command, "leave") == 0) {
        store_relaxed(&quit_at, time_now(CLOCK_MONOTONIC_COARSE) + 200 * MILLISECOND);
        printf("left in the buffer\n");
        pthread_exit(NULL);
    }
    if (strcmp(command, "throttle") == 0)
        store_relaxed(&pause_microseconds, (unsigned)strtoul(argument, NULL, 10));
    else if (strcmp(command, "quit") == 0)
        store_relaxed(&quit_at, 0);
    else if (strcmp(command, "report") != 0)
        return obey_for_handlers(command, argument) || start_workload(shapes, command, argument) ||
               start_workload(hazards, command, argument);
    return true;
}

static void report(void)
{
    printf("{\"turns\":%" PRIu64 ",\"interruptions\":%" PRIu64 ",\"ownSignals\":%" PRIu64 ",\"foreignSignals\":%" PRIu64
           ",\"signalsSent\":%" PRIu64 ",\"handlers\":%" PRIu64 "}\n",
           load_ordered(&counts.turns), load_ordered(&counts.interruptions), load_ordered(&counts.own_signals),
           load_ordered(&counts.foreign_signals), load_ordered(&counts.signals_sent), load_ordered(&counts.handlers));
    fflush(stdout);
}

static void obey_or_fail(char *command)
{
    if (!obey(command)) {
        perror(command);
        _exit(1);
    }
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "become") == 0)
            execv(argv[i + 1], argv + i + 1);
        obey_or_fail(argv[i]);
    }
    report();
    for (char line[4096]; fgets(line, sizeof line, stdin); report()) {
        *strchrnul(line, '\n') = '\0';
        obey_or_fail(line);
    }
    _exit(0);
}

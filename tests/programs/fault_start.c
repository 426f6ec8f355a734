/* Commands that start the agent at awkward moments. */
#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <unistd.h>

#include "actor.h"

/* Long enough for another thread to reach the lock that it will wait for. If it does not, the test is only weaker. */
#define HEAD_START_MICROSECONDS 100000

static pthread_barrier_t together;
static atomic_int failures;
static const char *library;

static void start_agent(void)
{
    failures += ringside_start(NULL) != 0;
}

static int call_agent(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)module, (void)size, (void)context;
    pthread_barrier_wait(&together);
    usleep(2 * HEAD_START_MICROSECONDS);
    failures += !ringside_provider_create("Fault-Loader");
    return 1;
}

/* In glibc, starting a thread waits for dlopen, and that for dl_iterate_phdr, whose callback needs the agent. */
static void *play_part(void *index)
{
    if ((uintptr_t)index == 0) {
        dl_iterate_phdr(call_agent, NULL);
        return NULL;
    }
    pthread_barrier_wait(&together);
    if ((uintptr_t)index == 1) {
        failures += !dlopen(library, RTLD_NOW);
    } else {
        usleep(HEAD_START_MICROSECONDS);
        start_agent();
    }
    return NULL;
}

static void *start_with_others(void *index)
{
    (void)index;
    pthread_barrier_wait(&together);
    start_agent();
    return NULL;
}

static long long count_failures(unsigned threads, void *(*work)(void *index))
{
    pthread_barrier_init(&together, NULL, threads);
    run_threads(threads, work);
    pthread_barrier_destroy(&together);
    return failures;
}

/* start-amid-loading LIBRARY */
static long long start_amid_loading(char **words)
{
    library = words[0];
    return count_failures(3, play_part);
}

/* start-together THREADS */
static long long start_together(char **words)
{
    return count_failures((unsigned)number(words[0]), start_with_others);
}

const struct command start_commands[] = {
    {"start-amid-loading", start_amid_loading},
    {"start-together", start_together},
    {NULL, NULL},
};

/* Workloads that a careless sampler would hang, crash or disturb. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/sampled_host.h"

static unsigned next_random(void)
{
    static _Thread_local unsigned seed = 1;
    return (unsigned)rand_r(&seed);
}

static void allocating(const char *unused)
{
    (void)unused;
    void *blocks[256];
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        *(volatile char *)(blocks[i] = malloc(1 + next_random() % (i % 32 ? 2000 : 400000))) = 1;
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        free(blocks[i]);
}

static void burn_a_little(const char *unused)
{
    (void)unused;
    burn(50000);
}

static void loading(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    void (*call)(void (*)(const char *), const char *) = library ? dlsym(library, "call_back") : NULL;
    if (!call)
        abort();
    call(burn_a_little, "");
    dlclose(library);
}

static void forking(const char *unused)
{
    (void)unused;
    pid_t child = fork();
    if (child == 0) {
        burn(50000);
        if (next_random() % 8 == 0)
            execlp("true", "true", NULL);
        _exit(0);
    }
    int status;
    next_random();
    if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
        abort();
    usleep(5000);
}

static void *live_briefly(void *steps)
{
    allocating("");
    burn((uintptr_t)steps);
    return NULL;
}

/* One in a while lives long enough to get a timer. */
static void spawning(const char *unused)
{
    (void)unused;
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        if (pthread_create(&threads[i], NULL, live_briefly, (void *)(uintptr_t)(next_random() % 64 ? 20000 : 30000000)))
            abort();
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
}

/* Its callers' frames are full of pointers to code, to the stack, to memory that comes and goes, and to nowhere. */
DISTINCT static void smash(uintptr_t *frames, size_t count, uintptr_t flickering)
{
    static _Thread_local uintptr_t saved[128];
    volatile uintptr_t *words = frames;
    for (size_t i = 0; i < count; i++) {
        saved[i] = words[i];
        uintptr_t offset = next_random() % 4096;
        uintptr_t choices[] = {(uintptr_t)qsort + 16 * offset,     (uintptr_t)smash + offset,
                               (uintptr_t)frames + offset / 8 * 8, flickering + offset,
                               offset << next_random() % 52,       0};
        words[i] = choices[next_random() % COUNT_OF(choices)];
    }
    burn(30000);
    for (size_t i = 0; i < count; i++)
        words[i] = saved[i];
}

DISTINCT static void smash_callers(uintptr_t flickering, const uintptr_t *end)
{
    uintptr_t *start = __builtin_frame_address(0);
    smash(start, MIN((size_t)(end - start), 128), flickering);
}

static char *flickering_pages(void)
{
    static char *pages;
    char *none = NULL;
    if (!load_acquire(&pages))
        compare_exchange(&pages, &none, mmap(NULL, 8192, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    return load_acquire(&pages);
}

static void corrupt(const char *unused)
{
    (void)unused;
    uintptr_t room[128] = {0};
    smash_callers((uintptr_t)flickering_pages(), room + COUNT_OF(room));
}

static void flickering(const char *unused)
{
    (void)unused;
    mprotect(flickering_pages(), 8192, PROT_READ | PROT_EXEC);
    mprotect(flickering_pages(), 8192, PROT_NONE);
}

/* ---- The host's own signals ---- */

static void count_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    bool is_own = info->si_code == (number == SIGPROF ? SI_KERNEL : SI_TKILL);
    fetch_add(is_own ? &counts.own_signals : &counts.foreign_signals, 1);
}

static void handle(int number)
{
    sigaction(number, &(struct sigaction){.sa_sigaction = count_signal, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
}

static void profiling(const char *unused)
{
    static bool started;
    if (!exchange(&started, true)) {
        handle(SIGPROF);
        setitimer(ITIMER_PROF, &(struct itimerval){{0, 4000}, {0, 4000}}, NULL);
    }
    burn_a_little(unused);
}

static void urgent(const char *unused)
{
    static bool started;
    if (!exchange(&started, true))
        handle(SIGURG);
    burn_a_little(unused);
    raise(SIGURG);
    fetch_add(&counts.signals_sent, 1);
}

/* As a daemon does when it starts. */
static void resetting(const char *unused)
{
    (void)unused;
    for (int number = 1; number < 32; number++)
        signal(number, SIG_DFL);
    burn(30000000);
}

static void masked(const char *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    burn_a_little(unused);
}

const struct workload hazards[] = {
    {"allocating", allocating, 0},
    {"loading", loading, 0},
    {"forking", forking, 0},
    {"spawning", spawning, 0},
    {"corrupt", corrupt, 0},
    {"flickering", flickering, 0},
    {"profiling", profiling, 0},
    {"urgent", urgent, 0},
    {"resetting", resetting, 0},
    {"masked", masked, 0},
    {0},
};

/* Commands for the tests of faults. Above all: threads that write, and keep their own count where it outlasts a kill.
 */
#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "actor.h"

RINGSIDE_PROVIDER(work, "Fault-Work");
RINGSIDE_EVENT(work, step, 1, INFO, 0, (u64, thread), (u64, number), (u64, check));
RINGSIDE_PROVIDER(ballast, "Fault-Ballast");
RINGSIDE_EVENT(ballast, lump, 1, INFO, 0, (bytes, data));

#define WRITERS 2
#define STEPS_IN_A_SHIFT 150
#define BALLAST_BYTES 60000

/* As tests/support/faults/host.js reads it. A step that finds its event disabled is skipped, and has no number. */
struct tally {
    _Atomic uint64_t begun, finished, skipped, tid;
};

static struct tally *tallies;
static struct ringside_code_heap *heap;
static sem_t shift_begins[WRITERS], shift_ends;
static atomic_bool is_resting;
static unsigned first_seed;

static void write_step(uint64_t thread, unsigned *seed)
{
    struct tally *tally = &tallies[thread];
    if (!RINGSIDE_ENABLED(work, step)) {
        tally->skipped++;
        return;
    }
    uint64_t number = tally->begun++, payload[] = {thread, number, number * 7 + thread};
    if (rand_r(seed) % 16) {
        RINGSIDE_EMIT(work, step, payload[0], payload[1], payload[2]);
    } else {
        /* Most faults strike during this sleep, and so between a reserve and its commit. */
        void *place = ringside_reserve(RINGSIDE_EVENT_OF(work, step), sizeof payload);
        usleep(1000);
        if (place)
            ringside_commit(memcpy(place, payload, sizeof payload));
    }
    tally->finished++;
}

/* It fills chunks of every size, so that steps are lost as soon as the server falls behind. No test has to read it. */
static void write_ballast(size_t lump_bytes)
{
    static const char zeros[BALLAST_BYTES];
    for (size_t written = 0; written < BALLAST_BYTES; written += lump_bytes)
        RINGSIDE_EMIT(ballast, lump, RINGSIDE_BYTES(zeros, lump_bytes));
}

static void *work_in_shifts(void *index)
{
    uint64_t thread = (uintptr_t)index;
    tallies[thread].tid = (uint64_t)gettid();
    for (unsigned seed = first_seed + (unsigned)thread;; sem_post(&shift_ends)) {
        while (sem_wait(&shift_begins[thread]) < 0)
            continue;
        for (int i = 0; i < STEPS_IN_A_SHIFT && (i < 10 || !is_resting); i++) {
            write_step(thread, &seed);
            errno = EDOM;
            if (rand_r(&seed) % 16 == 0)
                write_ballast((size_t)BALLAST_BYTES >> rand_r(&seed) % 3 * 4);
            if (errno != EDOM)
                abort();
        }
    }
    return NULL;
}

/* The main thread's stack could not grow once its address space is limited. */
static __attribute__((noinline)) void grow_stack(void)
{
    volatile char room[512 * 1024];
    room[0] = 0;
    (void)room[0];
}

/* hire TALLY_FILE SEED */
static long long hire(char **words)
{
    int fd = open(words[0], O_RDWR | O_CLOEXEC);
    tallies = mmap(NULL, WRITERS * sizeof *tallies, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    heap = ringside_code_heap_create("work", NULL, 0);
    if (tallies == MAP_FAILED || !heap)
        abort();
    first_seed = (unsigned)number(words[1]);
    grow_stack();
    sem_init(&shift_ends, 0, 0);
    for (uintptr_t i = 0; i < WRITERS; i++) {
        pthread_t thread;
        sem_init(&shift_begins[i], 0, 0);
        if (pthread_create(&thread, NULL, work_in_shifts, (void *)i) != 0)
            abort();
        pthread_detach(thread);
    }
    return close(fd);
}

static long long begin_shift(char **words)
{
    (void)words;
    is_resting = false;
    for (int i = 0; i < WRITERS; i++)
        sem_post(&shift_begins[i]);
    return 0;
}

static long long end_shift(char **words)
{
    (void)words;
    is_resting = true;
    for (int i = 0; i < WRITERS;)
        i += sem_wait(&shift_ends) == 0;
    return 0;
}

static long long is_heard(char **words)
{
    (void)words;
    return RINGSIDE_ENABLED(work, step);
}

/* compile COUNT: tries to add so many methods, and answers how many there are now. */
static long long compile(char **words)
{
    static uintptr_t added;
    for (uint64_t i = 0; i < number(words[0]); i++)
        added += ringside_code_add(heap, RINGSIDE_CODE_METHOD, (void *)(0x1000 + 16 * added), 16, "method") == 0;
    return (long long)added;
}

static void *hoard;

/* A limit on the address space leaves what malloc has in stock. */
static void use_up_heap(void)
{
    for (size_t size = 4096; size >= sizeof hoard; size /= 2)
        for (void **block; (block = malloc(size)); hoard = block)
            *block = hoard;
}

static const struct {
    const char *name;
    int resource;
} resources[] = {
    {"descriptors", RLIMIT_NOFILE}, {"memory", RLIMIT_DATA}, {"addresses", RLIMIT_AS}, {"disk", RLIMIT_FSIZE}};

/* starve RESOURCE AMOUNT, or with no words: lifts every limit. */
static long long starve(char **words)
{
    for (size_t i = 0; i < sizeof resources / sizeof resources[0]; i++) {
        struct rlimit limit;
        getrlimit(resources[i].resource, &limit);
        if (!words[0][0] || strcmp(words[0], resources[i].name) == 0)
            limit.rlim_cur = words[0][0] ? number(words[1]) : limit.rlim_max;
        if (setrlimit(resources[i].resource, &limit) < 0)
            return -errno;
    }
    if (strcmp(words[0], "memory") == 0)
        use_up_heap();
    for (void *next; !words[0][0] && hoard; hoard = next) {
        next = *(void **)hoard;
        free(hoard);
    }
    return 0;
}

/* fork-and-use COUNT: so many children in turn, each of which takes every lock that the agent has. */
static long long fork_and_use(char **words)
{
    for (uint64_t i = 0; i < number(words[0]); i++) {
        int status;
        pid_t child = fork();
        if (child == 0) {
            struct ringside_code_heap *own = ringside_code_heap_create("child", NULL, 0);
            _exit(!own || ringside_code_add(own, RINGSIDE_CODE_METHOD, address("0x10"), 16, "child") < 0 ||
                  !ringside_provider_create("Fault-Child") || ringside_stop() < 0);
        }
        if (waitpid(child, &status, 0) != child || status != 0)
            return -1;
    }
    return 0;
}

static void restart_agent(const struct ringside_record *record, void *context)
{
    (void)record;
    *(int *)context = ringside_stop() == 0 && ringside_start(NULL) == 0;
}

/* Answers 1 if both calls succeed. */
static long long restart_in_callback(char **words)
{
    (void)words;
    int succeeded = 0;
    struct ringside_listener *listener = ringside_listener_create(restart_agent, &succeeded);
    ringside_listener_subscribe(listener, "Test-Events", 0, 0);
    RINGSIDE_EMIT(test, plain);
    ringside_listener_close(listener);
    return succeeded;
}

/* Counts a write that it never made, which the harness must notice. */
static long long cheat(char **words)
{
    (void)words;
    tallies[0].begun++;
    tallies[0].finished++;
    return 0;
}

const struct command work_commands[] = {
    {"hire", hire},
    {"is-heard", is_heard},
    {"begin-shift", begin_shift},
    {"end-shift", end_shift},
    {"compile", compile},
    {"starve", starve},
    {"cheat", cheat},
    {"fork-and-use", fork_and_use},
    {"restart-in-callback", restart_in_callback},
    {NULL, NULL},
};

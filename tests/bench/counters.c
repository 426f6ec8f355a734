/* PGO counters, with every thread on the same one. Command: STYLE THREADS TURNS. */
#include <pthread.h>
#include <ringside.h>
#include <sched.h>

#include "tests/bench/measure.h"

#define MAX_THREADS 64

static struct ringside_pgo_entry schema[] = {
    {RINGSIDE_PGO_HANDLE_COUNT_64, 0, 1, 0, 0},
    {RINGSIDE_PGO_TYPE_TABLE, 0, RINGSIDE_PGO_TABLE_SLOTS, 0, 0},
};
static struct bench_command command;
static uint64_t *counter;
static pthread_barrier_t barrier;

static void sample(uint64_t *count)
{
    static _Thread_local unsigned turn;
    ringside_pgo_sample_64(count, count + 1, RINGSIDE_PGO_TABLE_SLOTS, ++turn % 5 ? 100 : 200);
}

/* Threads that shared a core would not contend. */
static void take_core(size_t index)
{
    cpu_set_t allowed, chosen;
    CPU_ZERO(&chosen);
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && index-- == 0)
            CPU_SET(cpu, &chosen);
    sched_setaffinity(0, sizeof chosen, &chosen);
}

/* Returns the processor time that it took. */
static void *work(void *index)
{
    void (*count)(uint64_t *) = strcmp(command.name, "plain") == 0      ? ringside_pgo_count_64
                                : strcmp(command.name, "atomic") == 0   ? ringside_pgo_count_atomic_64
                                : strcmp(command.name, "scalable") == 0 ? ringside_pgo_count_scalable_64
                                                                        : sample;
    uint64_t *place = counter;
    take_core((size_t)index);
    pthread_barrier_wait(&barrier);
    int64_t began = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (long left = command.numbers[1]; left > 0; left--)
        count(place);
    return (void *)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - began);
}

int main(void)
{
    struct ringside_pgo_method method = {.size = sizeof method, .name = "contended"};
    puts("ready");
    while (read_command(&command) && command.numbers[0] > 0 && command.numbers[0] <= MAX_THREADS) {
        method.id++;
        counter = ringside_pgo_allocate(&method, schema, 2);
        size_t count = (size_t)command.numbers[0];
        pthread_t threads[MAX_THREADS];
        pthread_barrier_init(&barrier, NULL, (unsigned)count);
        for (size_t i = 0; i < count; i++)
            pthread_create(&threads[i], NULL, work, (void *)i);
        double spent = 0, turns = (double)command.numbers[0] * (double)command.numbers[1];
        for (size_t i = 0; i < count; i++) {
            void *nanoseconds;
            pthread_join(threads[i], &nanoseconds);
            spent += (double)(intptr_t)nanoseconds;
        }
        pthread_barrier_destroy(&barrier);
        printf("{\"ns\":%f,\"error\":%f}\n", spent / turns, (double)*counter / turns - 1);
    }
}

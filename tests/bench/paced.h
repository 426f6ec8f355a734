/*
 * The command `NAME COUNT BURST PAUSE_US [THREADS]`: that many turns of a loop, in bursts with pauses between them.
 * The threads share each burst, and begin it together. Only the bursts are timed, in each thread's own CPU time.
 */
#ifndef TESTS_BENCH_PACED_H
#define TESTS_BENCH_PACED_H

#include <pthread.h>

#include "proto/basics.h"
#include "tests/bench/measure.h"

#define LOOP __attribute__((noinline, aligned(64))) static void
#define MAX_THREADS 64

struct named_loop {
    const char *name;
    void (*run)(uint64_t index, uint64_t end);
};

struct paced_run {
    const struct named_loop *loop;
    uint64_t count, burst, threads;
    int64_t pause;
    pthread_barrier_t barrier;
    uint64_t places_taken;
    int64_t cpu;
};

static inline void *run_share(void *argument)
{
    struct paced_run *run = argument;
    uint64_t place = __atomic_fetch_add(&run->places_taken, 1, __ATOMIC_RELAXED), share = run->burst / run->threads;
    int64_t cpu = 0;
    for (uint64_t burst = 0; burst < run->count; burst += run->burst) {
        if (run->threads > 1)
            pthread_barrier_wait(&run->barrier);
        uint64_t index = burst + place * share;
        int64_t before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        run->loop->run(index, MIN(index + share, run->count));
        cpu += clock_ns(CLOCK_THREAD_CPUTIME_ID) - before;
        if (run->threads > 1)
            pthread_barrier_wait(&run->barrier);
        if (run->pause > 0 && place == 0)
            sleep_ns(run->pause);
    }
    __atomic_fetch_add(&run->cpu, cpu, __ATOMIC_RELAXED);
    return NULL;
}

static inline void run_loop(const struct named_loop *loop, const long numbers[4])
{
    struct paced_run run = {
        .loop = loop,
        .count = (uint64_t)numbers[0],
        .burst = (uint64_t)numbers[1],
        .pause = numbers[2] * MICROSECOND,
        .threads = (uint64_t)MIN(MAX(numbers[3], 1), MAX_THREADS),
    };
    pthread_t others[MAX_THREADS];
    const size_t other_count = run.threads - 1;
    pthread_barrier_init(&run.barrier, NULL, (unsigned)run.threads);
    int64_t began = clock_ns(CLOCK_MONOTONIC);
    for (size_t i = 0; i < other_count; i++)
        if (pthread_create(&others[i], NULL, run_share, &run) != 0)
            abort();
    run_share(&run);
    for (size_t i = 0; i < other_count; i++)
        pthread_join(others[i], NULL);
    pthread_barrier_destroy(&run.barrier);
    printf("{\"cpu_ns\":%lld,\"wall_ns\":%lld}\n", (long long)run.cpu, (long long)(clock_ns(CLOCK_MONOTONIC) - began));
}

/* Does nothing if the command names none of the loops. */
static inline void run_paced(const struct bench_command *command, const struct named_loop *loops, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(command->name, loops[i].name) == 0)
            run_loop(&loops[i], command->numbers);
}

#endif

/* A host for measuring what samples, and stacks on events, cost it. */
#include <execinfo.h>
#include <ringside.h>

#include "tests/bench/measure.h"

RINGSIDE_PROVIDER(bench, "Bench-Stacks");
RINGSIDE_EVENT(bench, tick, 1, INFO, 0, (u64, number));

/* A gap between two readings of the clock is an interrupt; a longer one is another thread's turn. */
#define SHORTEST_GAP 400
#define LONGEST_GAP 200000

static void watch_clock(long milliseconds)
{
    int64_t own = clock_ns(CLOCK_THREAD_CPUTIME_ID), all = clock_ns(CLOCK_PROCESS_CPUTIME_ID), stolen = 0;
    for (int64_t last = clock_ns(CLOCK_MONOTONIC), end = last + milliseconds * 1000000, now; last < end; last = now) {
        now = clock_ns(CLOCK_MONOTONIC);
        stolen += now - last > SHORTEST_GAP && now - last < LONGEST_GAP ? now - last : 0;
    }
    own = clock_ns(CLOCK_THREAD_CPUTIME_ID) - own;
    printf("{\"own\":%ld,\"stolen\":%ld,\"others\":%ld}\n", (long)own, (long)stolen,
           (long)(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - all - own));
}

static void repeat(const char *what, long count)
{
    int64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    void *callers[128];
    int emits = strcmp(what, "emit") == 0;
    for (long i = 0; i < count; i++) {
        if (emits)
            RINGSIDE_EMIT(bench, tick, (uint64_t)i);
        else
            backtrace(callers, 128);
    }
    printf("%f\n", (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start) / (double)count);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
__attribute__((noinline)) static void descend(const struct bench_command *command, long depth)
{
    char room[1024];
    if (depth > 1)
        descend(command, depth - 1);
    else if (strcmp(command->name, "watch") == 0)
        watch_clock(command->numbers[1]);
    else
        repeat(command->name, command->numbers[1]);
    __asm__ volatile("" : : "r"(room) : "memory");
}

/* A command is watch, emit or backtrace; how many frames of 1 KiB deep; and milliseconds, or a count. */
int main(void)
{
    ringside_start(NULL);
    puts("ready");
    for (struct bench_command command; read_command(&command);)
        descend(&command, command.numbers[0]);
    return 0;
}

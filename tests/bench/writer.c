/*
 * The same loops for Ringside and, with -DWITH_LTTNG, for LTTng-UST. A command is `NAME COUNT BURST PAUSE_US`: that
 * many writes, in bursts with pauses between them. Only the bursts are timed, in the thread's own CPU time.
 */
#include "proto/processor.h"
#include "tests/bench/measure.h"

#ifdef WITH_LTTNG
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tests/bench/lttng_provider.h"
#define EMIT_PAIR(first, second) lttng_ust_tracepoint(bench, pair, first, second)
#else
#include <ringside.h>
RINGSIDE_PROVIDER(bench, "Bench");
RINGSIDE_EVENT(bench, pair, 1, INFO, 0, (u64, first), (u64, second));
RINGSIDE_EVENT(bench, page, 2, INFO, 0, (bytes, data));
#define EMIT_PAIR(first, second) RINGSIDE_EMIT(bench, pair, first, second)
#endif

#define LOOP __attribute__((noinline, aligned(64))) static void

/* As large as Ringside's default buffer. */
#define RING_BYTES (32 * MIB)
#define PAGE_BYTES 4096
#define BLOBS 8

static uint64_t *ring;
static uint8_t source[PAGE_BYTES];

/* A counter, and 16 bits that vary. */
static inline uint64_t varying(uint64_t index)
{
    return index * 40503 & 0xffff;
}

LOOP write_pairs(uint64_t index, uint64_t end)
{
    for (; index < end; index++)
        EMIT_PAIR(index, varying(index));
}

/* The least that any tracer must do: read the counter, and store 32 bytes. */
LOOP write_floor(uint64_t index, uint64_t end)
{
    for (; index < end; index++) {
        volatile uint64_t *record = ring + index * 4 % (RING_BYTES / 8);
        record[0] = processor_counter();
        record[1] = 16;
        record[2] = index;
        record[3] = varying(index);
    }
}

LOOP copy_pages(uint64_t index, uint64_t end)
{
    for (; index < end; index++) {
        memcpy(source + 8, &index, sizeof index);
        /* Through a pointer, so that it is libc's tuned memcpy and not the compiler's own. */
        void *(*volatile copy)(void *, const void *, size_t) = memcpy;
        copy((uint8_t *)ring + index * PAGE_BYTES % RING_BYTES, source, PAGE_BYTES);
    }
}

#ifndef WITH_LTTNG
LOOP gather_pages(uint64_t index, uint64_t end)
{
    struct iovec parts[BLOBS];
    for (size_t i = 0; i < BLOBS; i++)
        parts[i] = (struct iovec){source + i * PAGE_BYTES / BLOBS, PAGE_BYTES / BLOBS};
    memcpy(source, &(uint32_t){PAGE_BYTES - 4}, 4);
    for (; index < end; index++) {
        memcpy(source + 8, &index, sizeof index);
        ringside_write_gather(RINGSIDE_EVENT_OF(bench, page), parts, BLOBS);
    }
}
#endif

/* Each carries the time at which it was written. */
LOOP write_stamps(uint64_t index, uint64_t end)
{
    for (; index < end; index++)
        EMIT_PAIR(index, (uint64_t)clock_ns(CLOCK_MONOTONIC));
}

static const struct {
    const char *name;
    void (*loop)(uint64_t index, uint64_t end);
} loops[] = {
    {"pairs", write_pairs},   {"floor", write_floor}, {"memcpy", copy_pages}, {"stamps", write_stamps},
#ifndef WITH_LTTNG
    {"gather", gather_pages},
#endif
};

static void run_paced(void (*loop)(uint64_t, uint64_t), uint64_t count, uint64_t burst, int64_t pause)
{
    int64_t cpu = 0, began = clock_ns(CLOCK_MONOTONIC);
    for (uint64_t index = 0; index < count; index += burst) {
        int64_t before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        loop(index, MIN(index + burst, count));
        cpu += clock_ns(CLOCK_THREAD_CPUTIME_ID) - before;
        if (pause > 0)
            sleep_ns(pause);
    }
    printf("{\"cpu_ns\":%lld,\"wall_ns\":%lld}\n", (long long)cpu, (long long)(clock_ns(CLOCK_MONOTONIC) - began));
}

/* `steady COUNT RATE`: an even flow of pairs, at RATE a second or as fast as they go. */
static void run_steady(uint64_t count, double rate)
{
    int64_t began = clock_ns(CLOCK_MONOTONIC);
    for (uint64_t index = 0; index < count; index += 1000) {
        while ((double)(clock_ns(CLOCK_MONOTONIC) - began) < (double)index / rate * 1e9)
            continue;
        write_pairs(index, MIN(index + 1000, count));
    }
    printf("{\"wall_ns\":%lld}\n", (long long)(clock_ns(CLOCK_MONOTONIC) - began));
}

int main(void)
{
#ifndef WITH_LTTNG
    ringside_start(NULL);
#endif
    puts("{}");
    for (struct bench_command command; read_command(&command);) {
        if (!ring)
            ring = memset(aligned_alloc(PAGE_BYTES, RING_BYTES), 1, RING_BYTES);
        if (strcmp(command.name, "steady") == 0)
            run_steady((uint64_t)command.numbers[0], (double)command.numbers[1]);
        for (size_t i = 0; i < COUNT_OF(loops); i++)
            if (strcmp(command.name, loops[i].name) == 0)
                run_paced(loops[i].loop, (uint64_t)command.numbers[0], (uint64_t)command.numbers[1],
                          command.numbers[2] * MICROSECOND);
    }
}

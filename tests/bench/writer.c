/* The same loops for Ringside and, with -DWITH_LTTNG, for LTTng-UST. Most are run as paced.h says. */
#include "proto/processor.h"
#include "tests/bench/paced.h"
#include "tests/bench/tracer.h"

#ifndef WITH_LTTNG
RINGSIDE_EVENT(bench, page, 4, INFO, 0, (bytes, data));
RINGSIDE_SPAN(bench, stretch, 5, INFO, 0, (u64, first), (u64, second));
RINGSIDE_COARSE_EVENT(bench, coarse_pair, 6, INFO, 0, (u64, first), (u64, second));
#endif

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
        EMIT(pair, index, varying(index));
}

/* Strings of 32 bytes, whose length the compiler does not know. */
LOOP write_texts(uint64_t index, uint64_t end)
{
    static const char *volatile texts[] = {"GET /orders/2481/items?page=0003", "PUT /carts/90210/lines?qty=00012"};
    for (; index < end; index++)
        EMIT(text, texts[index % 2]);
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
LOOP write_coarse_pairs(uint64_t index, uint64_t end)
{
    for (; index < end; index++)
        EMIT(coarse_pair, index, varying(index));
}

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

LOOP write_spans(uint64_t index, uint64_t end)
{
    for (; index < end; index++) {
        RINGSIDE_SPAN_SCOPE(bench, stretch, index, varying(index));
    }
}

LOOP write_pairs_in_activity(uint64_t index, uint64_t end)
{
    RINGSIDE_ACTIVITY_SCOPE(ringside_activity_create());
    write_pairs(index, end);
}

/* Defined only now, since its readings would be counted among the other loops' events. */
LOOP count_up(uint64_t index, uint64_t end)
{
    static struct ringside_event *counter;
    struct ringside_event_options options = {.size = sizeof options, .name = "total", .role = RINGSIDE_ROLE_COUNTER};
    if (!counter)
        counter = ringside_event_create(ringside_provider_create("Bench-Counters"), &options);
    for (; index < end; index++)
        ringside_counter_add(counter, 1);
}

static void add_up(const struct ringside_record *record, void *sum)
{
    *(uint64_t *)sum += record->fields[1].as_unsigned;
}

LOOP write_pairs_to_listener(uint64_t index, uint64_t end)
{
    uint64_t sum = 0;
    struct ringside_listener *listener = ringside_listener_create(add_up, &sum);
    ringside_listener_subscribe(listener, "Bench", 0, 0);
    write_pairs(index, end);
    ringside_listener_close(listener);
    if (sum == 0)
        abort();
}
#endif

/* What a counter would be with no library. */
LOOP count_atomically(uint64_t index, uint64_t end)
{
    for (; index < end; index++)
        __atomic_fetch_add(ring, 1, __ATOMIC_RELAXED);
}

/* Each carries the time at which it was written. */
LOOP write_stamps(uint64_t index, uint64_t end)
{
    for (; index < end; index++)
        EMIT(pair, index, (uint64_t)clock_ns(CLOCK_MONOTONIC));
}

static const struct named_loop loops[] = {
    {"text", write_texts},          {"pairs", write_pairs},
    {"floor", write_floor},         {"memcpy", copy_pages},
    {"stamps", write_stamps},       {"atomic", count_atomically},
#ifndef WITH_LTTNG
    {"coarse", write_coarse_pairs}, {"gather", gather_pages},
    {"spans", write_spans},         {"in-activity", write_pairs_in_activity},
    {"counter", count_up},          {"listened", write_pairs_to_listener},
#endif
};

static int by_size(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

/* `tail COUNT BURST PAUSE_US`: times each write by the counter. The two readings are part of every figure. */
static void run_tail(uint64_t count, uint64_t burst, int64_t pause)
{
    uint32_t *ticks = memset(malloc(count * sizeof *ticks), 1, count * sizeof *ticks);
    int64_t began = clock_ns(CLOCK_MONOTONIC);
    uint64_t first = processor_counter();
    for (uint64_t index = 0; index < count; index++) {
        uint64_t before = counter_read_in_order(PROCESSOR_COUNTER);
        EMIT(pair, index, varying(index));
        ticks[index] = (uint32_t)MIN(counter_read_in_order(PROCESSOR_COUNTER) - before, UINT32_MAX);
        if ((index + 1) % burst == 0)
            sleep_ns(pause);
    }
    double tick = (double)(clock_ns(CLOCK_MONOTONIC) - began) / (double)(processor_counter() - first);
    qsort(ticks, count, sizeof *ticks, by_size);
    size_t middle = count / 2, slowest = count / 1000;
    printf("{\"median_ns\":%.1f,\"tail_ns\":%.1f}\n", ticks[middle] * tick, ticks[count - 1 - slowest] * tick);
    free(ticks);
}

struct contender {
    _Alignas(CACHE_LINE) pthread_t thread;
    int64_t until, longest;
    uint64_t writes;
};

static void *contend(void *argument)
{
    struct contender *contender = argument;
    for (int64_t before = clock_ns(CLOCK_MONOTONIC), now; before < contender->until; before = now) {
        write_pairs(0, 16);
        now = clock_ns(CLOCK_MONOTONIC);
        contender->longest = MAX(contender->longest, now - before);
        contender->writes += 16;
    }
    return NULL;
}

/* `contend THREADS MILLISECONDS`: all write as fast as they may. */
static void run_contention(size_t count, int64_t duration)
{
    struct contender contenders[MAX_THREADS];
    int64_t until = clock_ns(CLOCK_MONOTONIC) + duration, longest = 0;
    uint64_t fewest = UINT64_MAX, total = 0;
    for (size_t i = 0; i < count; i++) {
        contenders[i] = (struct contender){.until = until};
        if (pthread_create(&contenders[i].thread, NULL, contend, &contenders[i]) != 0)
            abort();
    }
    for (size_t i = 0; i < count; i++) {
        pthread_join(contenders[i].thread, NULL);
        longest = MAX(longest, contenders[i].longest);
        fewest = MIN(fewest, contenders[i].writes);
        total += contenders[i].writes;
    }
    printf("{\"longest_ns\":%lld,\"fewest\":%llu,\"total\":%llu}\n", (long long)longest, (unsigned long long)fewest,
           (unsigned long long)total);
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

/* `random COUNT RATE`: a counter and 16 seeded random bits. It sleeps while it is ahead, and leaves the core to others.
 */
static void run_random(uint64_t count, double rate)
{
    int64_t began = clock_ns(CLOCK_MONOTONIC);
    uint64_t state = 1;
    for (uint64_t index = 0; index < count;) {
        int64_t lead = (int64_t)((double)index / rate * 1e9) - (clock_ns(CLOCK_MONOTONIC) - began);
        if (lead > MILLISECOND)
            sleep_ns(lead);
        for (uint64_t end = MIN(index + 1000, count); index < end; index++) {
            state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
            EMIT(pair, index, state >> 48);
        }
    }
    printf("{\"wall_ns\":%lld}\n", (long long)(clock_ns(CLOCK_MONOTONIC) - began));
}

int main(void)
{
    tracer_start();
    puts("{}");
    for (struct bench_command command; read_command(&command);) {
        if (!ring)
            ring = memset(aligned_alloc(PAGE_BYTES, RING_BYTES), 1, RING_BYTES);
        if (strcmp(command.name, "steady") == 0)
            run_steady((uint64_t)command.numbers[0], (double)command.numbers[1]);
        if (strcmp(command.name, "random") == 0)
            run_random((uint64_t)command.numbers[0], (double)command.numbers[1]);
        if (strcmp(command.name, "tail") == 0)
            run_tail((uint64_t)command.numbers[0], (uint64_t)command.numbers[1], command.numbers[2] * MICROSECOND);
        if (strcmp(command.name, "contend") == 0)
            run_contention((size_t)MIN(command.numbers[0], MAX_THREADS), command.numbers[1] * MILLISECOND);
        run_paced(&command, loops, COUNT_OF(loops));
    }
}

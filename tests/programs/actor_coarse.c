/* Commands that write events by the coarse clock. */
#include <errno.h>
#include <unistd.h>

#include "actor.h"

RINGSIDE_PROVIDER(coarse, "Test-Coarse");
RINGSIDE_COARSE_EVENT(coarse, hot, 1, INFO, 0, (u64, number));
RINGSIDE_COARSE_EVENT(coarse, worded, 2, INFO, 0, (u64, number), (str, text));
RINGSIDE_EVENT(coarse, exact, 3, INFO, 0, (u64, number));

static uint64_t mixed_count;

/* hot COUNT FIRST PAUSE_US */
static long long write_hot(char **words)
{
    for (uint64_t i = 0; i < number(words[0]); i++) {
        RINGSIDE_EMIT(coarse, hot, number(words[1]) + i);
        if (number(words[2]) > 0)
            usleep((useconds_t)number(words[2]));
    }
    return 0;
}

/* define-with ROLE CLOCK: defines an event at run time, and writes it. */
static long long define_with(char **words)
{
    struct ringside_provider *provider = ringside_provider_create("Test-Defined");
    struct ringside_event_options options = {
        .size = sizeof options,
        .name = "defined",
        .role = (enum ringside_role)number(words[0]),
        .clock = (enum ringside_clock)number(words[1]),
    };
    struct ringside_event *event = ringside_event_create(provider, &options);
    int result = event ? ringside_write(event, NULL, 0) : -errno;
    ringside_provider_destroy(provider);
    return result;
}

/* A precise event in the thread's second lane. */
static void write_nested(uint64_t count)
{
    void *outer = ringside_reserve(RINGSIDE_EVENT_OF(coarse, hot), 8);
    RINGSIDE_EMIT(coarse, exact, count);
    ringside_cancel(outer);
}

/* Each record has its place in the thread's order: as its `number`, or as a range's `size`. */
static void *write_mixed(void *thread)
{
    struct ringside_code_heap *heap = ringside_code_heap_create("mixed", NULL, 0);
    for (uint64_t count = 1; count <= mixed_count; count++) {
        if (count % 11 == 0)
            RINGSIDE_EMIT(coarse, exact, count);
        else if (count % 13 == 0)
            write_nested(count);
        else if (count % 17 == 0)
            ringside_code_add(heap, RINGSIDE_CODE_METHOD, (void *)(((uintptr_t)thread + 1) << 40 | count << 20), count,
                              "method");
        else if (count % 3 == 0)
            RINGSIDE_EMIT(coarse, worded, count, "text");
        else
            RINGSIDE_EMIT(coarse, hot, count);
        if (count % 100 == 0)
            usleep(500);
    }
    return heap;
}

/* mix THREADS COUNT */
static long long mix(char **words)
{
    mixed_count = number(words[1]);
    run_threads(number(words[0]), write_mixed);
    return 0;
}

const struct command coarse_commands[] = {
    {"hot", write_hot},
    {"define-with", define_with},
    {"mix", mix},
    {NULL, NULL},
};

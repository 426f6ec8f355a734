/* The functions that every program has. */
#include "runtime/collector.h"
#include "runtime/runtime.h"
#include "settings.h"
#include "support.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static value builtin_print(value argument)
{
    if (is_integer(argument))
        printf("%" PRId64 "\n", to_integer(argument));
    else if (is_object(argument))
        printf("<%s>\n", program.classes[to_object(argument)->class_id].name.text);
    else
        puts("nil");
    return NIL;
}

static value builtin_read(value unused)
{
    (void)unused;
    fflush(stdout);
    char word[32], *end;
    if (scanf("%31s", word) != 1)
        return NIL;
    long long integer = strtoll(word, &end, 10);
    bool is_whole = end > word && !*end && strlen(word) < sizeof word - 1;
    if (!is_whole || integer > MAX_INTEGER || integer < -MAX_INTEGER - 1)
        fail(0, "`read` found \"%s\", which is not a 63-bit integer", word);
    return from_integer(integer);
}

static value builtin_collect(value unused)
{
    (void)unused;
    return from_integer(collector_collect_all());
}

/* Sleeps nine times as long as the program has worked since it last slept. */
static void rest(void)
{
    static uint64_t worked_before;
    uint64_t worked = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    uint64_t pause = 9 * (worked - worked_before);
    worked_before = worked;
    struct timespec left = {.tv_sec = (time_t)(pause / NANOSECONDS_PER_SECOND),
                            .tv_nsec = (long)(pause % NANOSECONDS_PER_SECOND)};
    while (nanosleep(&left, &left) != 0) /* a profiler's signal may interrupt it */
        continue;
}

static value builtin_running(value unused)
{
    (void)unused;
    static uint64_t first_call;
    if (!first_call)
        first_call = nanoseconds(CLOCK_MONOTONIC);
    else if (settings.is_gentle)
        rest();
    uint64_t elapsed = nanoseconds(CLOCK_MONOTONIC) - first_call;
    return from_integer(!settings.seconds || elapsed / NANOSECONDS_PER_SECOND < settings.seconds);
}

builtin_function *const runtime_builtins[] = {
    [BUILTIN_PRINT] = builtin_print,
    [BUILTIN_READ] = builtin_read,
    [BUILTIN_COLLECT] = builtin_collect,
    [BUILTIN_RUNNING] = builtin_running,
};

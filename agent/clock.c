#include "agent/clock.h"

#include <pthread.h>
#include <string.h>

#include "agent/host.h"
#include "proto/units.h"

enum counter_kind clock_kind = COUNTER_MONOTONIC;

/* The kernel keeps time by the counter only where it runs evenly and agrees across processors. */
static void choose(void)
{
    const char *wanted = secure_getenv("RINGSIDE_CLOCK");
    if (wanted && is_word(wanted, "monotonic"))
        return;
    char source[32];
    host_read_text("/sys/devices/system/clocksource/clocksource0/current_clocksource", source, sizeof source);
    if (is_word(source, PROCESSOR_CLOCK_SOURCE))
        clock_kind = PROCESSOR_COUNTER;
}

void clock_choose(void)
{
    PRESERVE_ERRNO;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose);
}

/* Prints how long ringside_start takes, in nanoseconds. */
#include "tests/bench/measure.h"
#include "tests/bench/tracer.h"

int main(void)
{
    clock_ns(CLOCK_MONOTONIC); /* its first call has page faults of its own */
    int64_t began = clock_ns(CLOCK_MONOTONIC);
    int error = ringside_start(NULL);
    int64_t ended = clock_ns(CLOCK_MONOTONIC);
    printf("%lld\n", (long long)(ended - began));
    return error != 0;
}

/* Calls its functions in a seeded random order, so that nearly every sample has a stack of its own. */
#include <ringside.h>
#include <stdio.h>

#define DEPTH 24

static uint64_t state = 1;
static volatile uint64_t sink;

static void call_one(int depth);

/* The store after the call keeps the frame, and keeps the functions from being merged. */
#define STEP(number)                                               \
    __attribute__((noinline)) static void step_##number(int depth) \
    {                                                              \
        call_one(depth + 1);                                       \
        sink = number;                                             \
    }
#define EACH_STEP(each) each(0) each(1) each(2) each(3) each(4) each(5) each(6) each(7)
#define ADDRESS_OF(number) step_##number,

EACH_STEP(STEP)

static void call_one(int depth)
{
    static void (*const steps[])(int) = {EACH_STEP(ADDRESS_OF)};
    state = state * UINT64_C(6364136223846793005) + 1;
    if (depth < DEPTH)
        steps[state >> 61](depth);
    else
        for (int i = 0; i < 10000; i++)
            sink = sink + 1;
}

int main(void)
{
    ringside_start(NULL);
    puts("{}");
    fflush(stdout);
    for (;;)
        call_one(0);
}

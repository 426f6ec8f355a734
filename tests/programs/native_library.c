/* A library for the tests of native symbols, which build it in many ways. ENTRY names its one exported function. */
#include <stdlib.h>

#ifndef ENTRY
#define ENTRY entry
#endif

int ENTRY(int count);

static volatile int total;

static inline __attribute__((always_inline)) void innermost(int value)
{
    total += value * 3;
}

static inline __attribute__((always_inline)) void middle(int count)
{
    for (int i = 0; i < count; i++)
        innermost(i);
    total ^= count;
}

static __attribute__((noinline)) int hidden(int count)
{
    middle(count);
    return getenv("NATIVE_LIBRARY") ? total : count;
}

int ENTRY(int count)
{
    middle(count + 1);
    return hidden(count) + 1;
}

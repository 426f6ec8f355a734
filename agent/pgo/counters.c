/* What generated code calls to count and to sample. */
#include "agent/host.h"
#include "include/ringside.h"

/* A scalable counter adds 1 below 2 to this power. Each doubling after that takes half as many writes, of larger steps.
 */
#define EXACT_BITS 13

/* Once a table is full, each sample has one chance in this many of replacing a given slot. */
#define SAMPLING_INTERVAL 64

static inline uint64_t mix(uint64_t number)
{
    __uint128_t product = (__uint128_t)number * (number ^ UINT64_C(0xd1b54a32d192ed03));
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

static inline uint64_t next_random(void)
{
    const uint64_t stride = UINT64_C(0x9e3779b97f4a7c15);
    static THREAD_LOCAL uint64_t state;
    static uint64_t seeds;
    /* Short-lived threads reuse one address, and must not all draw the same first numbers. */
    if (unlikely(state == 0))
        state = mix(fetch_add(&seeds, stride) + (uintptr_t)&state);
    return mix(state += stride);
}

/* What to add this time: a power of two, with a chance of one in as many, and else 0. */
static inline uint64_t scalable_step(uint64_t count, uint64_t largest)
{
    if (count >> EXACT_BITS == 0)
        return 1;
    uint64_t step = UINT64_C(1) << (64 - __builtin_clzll(count) - EXACT_BITS);
    /* The margin is for threads that have all read the same count. */
    return (next_random() & (step - 1)) == 0 && count < largest - largest / 64 ? step : 0;
}

/* The table leans towards recent samples, as a tier that is about to optimize would wish. */
static inline void sample(uint64_t count, uint64_t *table, uint32_t slots, uint64_t value)
{
    uint64_t interval = MAX(SAMPLING_INTERVAL, 2 * (uint64_t)slots);
    uint64_t slot = count < slots ? count : (uint64_t)((next_random() * (__uint128_t)interval) >> 64);
    /* A branch here would go the wrong way every other time. */
    uint64_t passed_over;
    uintptr_t if_taken = -(uintptr_t)(slot < slots), place = (uintptr_t)table + slot * sizeof *table;
    store_relaxed((uint64_t *)((place & if_taken) | ((uintptr_t)&passed_over & ~if_taken)), value);
}

#define DEFINE_COUNTERS(bits)                                                                               \
    void ringside_pgo_count_##bits(uint##bits##_t *counter)                                                 \
    {                                                                                                       \
        store_relaxed(counter, load_relaxed(counter) + 1);                                                  \
    }                                                                                                       \
                                                                                                            \
    void ringside_pgo_count_atomic_##bits(uint##bits##_t *counter)                                          \
    {                                                                                                       \
        __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);                                                   \
    }                                                                                                       \
                                                                                                            \
    void ringside_pgo_count_scalable_##bits(uint##bits##_t *counter)                                        \
    {                                                                                                       \
        uint##bits##_t step = (uint##bits##_t)scalable_step(load_relaxed(counter), UINT##bits##_MAX);       \
        if (step)                                                                                           \
            __atomic_fetch_add(counter, step, __ATOMIC_RELAXED);                                            \
    }                                                                                                       \
                                                                                                            \
    void ringside_pgo_sample_##bits(uint##bits##_t *count, uint64_t *table, uint32_t slots, uint64_t value) \
    {                                                                                                       \
        uint##bits##_t before = load_relaxed(count);                                                        \
        sample(before, table, slots, value);                                                                \
        /* Pairs with the acquire in pgo_table_read. A count that wrapped would call the table empty. */    \
        store_release(count, before + (before != UINT##bits##_MAX));                                        \
    }

DEFINE_COUNTERS(32)
DEFINE_COUNTERS(64)

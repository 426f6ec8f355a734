/* All that the agent and the server need to know of the processor. */
#ifndef PROTO_PROCESSOR_H
#define PROTO_PROCESSOR_H

#include <elf.h>

#include "proto/basics.h"

/* What a time stamp in shared memory counts. */
enum counter_kind {
    COUNTER_MONOTONIC = 0, /* nanoseconds of CLOCK_MONOTONIC */
    COUNTER_TSC = 1,
    COUNTER_CNTVCT = 2,
};

#if defined(__x86_64__)

#define PROCESSOR_COUNTER COUNTER_TSC
#define PROCESSOR_CLOCK_SOURCE "tsc"
#define PROCESSOR_ELF_MACHINE EM_X86_64

static inline uint64_t processor_counter(void)
{
    return __builtin_ia32_rdtsc();
}

/* Earlier instructions finish first, and later ones wait. */
static inline void processor_serialize(void)
{
    __asm__ volatile("lfence" ::: "memory");
}

static inline void processor_relax(void)
{
    __asm__ volatile("pause");
}

/* For a word of the calling thread's alone: one step as its signal handlers see it. Returns the new value. */
static inline uint64_t processor_increment_own(uint64_t *word)
{
    uint64_t before = 1;
    __asm__ volatile("xadd %0, %1" : "+r"(before), "+m"(*word));
    return before + 1;
}

/* Processors that lack this instruction take it for a no-op. */
static inline void processor_prefetch_for_write(const uint8_t *address)
{
    __asm__ volatile("prefetchw %0" : : "m"(*address));
}

#elif defined(__aarch64__)

#define PROCESSOR_COUNTER COUNTER_CNTVCT
#define PROCESSOR_CLOCK_SOURCE "arch_sys_counter"
#define PROCESSOR_ELF_MACHINE EM_AARCH64

static inline uint64_t processor_counter(void)
{
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

static inline void processor_serialize(void)
{
    __asm__ volatile("isb" ::: "memory");
}

static inline void processor_relax(void)
{
    __asm__ volatile("yield");
}

static inline uint64_t processor_increment_own(uint64_t *word)
{
    return __atomic_add_fetch(word, 1, __ATOMIC_RELAXED);
}

static inline void processor_prefetch_for_write(const uint8_t *address)
{
    __builtin_prefetch(address, 1);
}

#else
#error "Ringside runs on x86-64 and AArch64"
#endif

static inline uint64_t counter_read(enum counter_kind kind)
{
    return kind == COUNTER_MONOTONIC ? (uint64_t)time_now(CLOCK_MONOTONIC) : processor_counter();
}

/* For a reading that must keep its place among the loads and stores around it. */
static inline uint64_t counter_read_in_order(enum counter_kind kind)
{
    processor_serialize();
    uint64_t ticks = counter_read(kind);
    processor_serialize();
    return ticks;
}

#endif

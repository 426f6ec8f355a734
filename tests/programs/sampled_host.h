/* A host to be sampled. Each workload is a thread of that name; see sampled_host.c. */
#ifndef TESTS_SAMPLED_HOST_H
#define TESTS_SAMPLED_HOST_H

#include "proto/atomics.h"
#include "proto/basics.h"

/* It keeps its name and its frame. */
#ifdef __clang__
#define DISTINCT __attribute__((noinline, disable_tail_calls))
#else
#define DISTINCT __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

struct workload {
    const char *name;
    void (*turn)(const char *argument); /* called again and again */
    size_t stack_bytes;                 /* 0: the default */
};

/* Each ends in an entry of zeros. */
extern const struct workload shapes[], hazards[];

bool remove_script_walker(void);
bool obey_for_handlers(const char *command, const char *argument);

/* What the command `report` prints. */
extern struct counts {
    uint64_t turns;
    uint64_t interruptions; /* calls that failed with EINTR */
    uint64_t own_signals;   /* that its handlers were meant to get */
    uint64_t foreign_signals;
    uint64_t signals_sent;
    uint64_t handlers; /* that the command `raise` reached, a digit each */
} counts;

static inline __attribute__((always_inline)) void burn(uint64_t steps)
{
    for (uint64_t value = steps; steps > 0; steps--) {
        value = value * 3 + 1;
        __asm__ volatile("" : "+r"(value));
    }
}

#endif

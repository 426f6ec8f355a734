/* The counter that stamps this process's records. */
#ifndef AGENT_CLOCK_H
#define AGENT_CLOCK_H

#include "proto/processor.h"

extern enum counter_kind clock_kind;

/* Before the first stamp. Any thread, any number of times. */
void clock_choose(void);

static inline uint64_t clock_ticks(void)
{
    return counter_read(clock_kind);
}

#endif

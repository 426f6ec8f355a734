/* From an agent's counter to the server's CLOCK_MONOTONIC, and from that to the time of day. Needs the state lock. */
#ifndef SERVER_BASE_CLOCK_H
#define SERVER_BASE_CLOCK_H

#include "proto/processor.h"

/* The conversion of stamps is refitted now and then, which may set one back by a little. */
#define REFIT_JITTER MICROSECOND

/* A straight line through a recent pair of readings. */
struct clock_line {
    uint64_t ticks;
    int64_t time;
    int64_t slope; /* nanoseconds per 2^32 ticks */
};

/* Takes a few milliseconds, to measure the counter's rate. */
void clock_calibrate(void);

/* The line for an agent's counter, as of now. `offset` is what clock_offset_of gave for that agent. */
struct clock_line clock_line_now(enum counter_kind kind, int64_t offset);

/* How far an agent's CLOCK_MONOTONIC is ahead of ours, as it is in another time namespace. */
int64_t clock_offset_of(enum counter_kind kind, uint64_t ticks, int64_t wall_time);

static inline int64_t clock_line_time(const struct clock_line *line, uint64_t ticks)
{
    /* Unsigned, so that nonsense from an agent wraps harmlessly. */
    return (int64_t)((uint64_t)line->time + (uint64_t)((__int128_t)(int64_t)(ticks - line->ticks) * line->slope >> 32));
}

/* CLOCK_REALTIME less CLOCK_MONOTONIC. It changes only when the time of day is set, or the machine has slept. */
int64_t clock_wall_offset(void);

/* The time of day, on the same scale as converted stamps. */
int64_t clock_wall_now(void);

#endif

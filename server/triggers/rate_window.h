/*
 * Events in a window of time that slides in steps. They are counted by their own times, so a server that was held up
 * sees no burst. A count is only ever too low or only ever too high, so that a trigger never fires without cause.
 */
#ifndef SERVER_TRIGGERS_RATE_WINDOW_H
#define SERVER_TRIGGERS_RATE_WINDOW_H

#include "proto/basics.h"

#define RATE_WINDOW_STEPS 16

/* Begin with `step`, the window's length over RATE_WINDOW_STEPS, and the rest zero. */
struct rate_window {
    int64_t step;
    int64_t newest;                         /* when the newest step began */
    uint64_t counts[RATE_WINDOW_STEPS + 1]; /* newest first */
    uint64_t at_least;                      /* of the steps that lie wholly in the window */
};

/* Of every step that reaches into the window. */
static inline uint64_t rate_window_at_most(const struct rate_window *window)
{
    return window->at_least + window->counts[RATE_WINDOW_STEPS];
}

/* Returns whether it moved. */
static inline bool rate_window_slide(struct rate_window *window, int64_t time)
{
    if (time < window->newest + window->step)
        return false;
    int64_t steps = (time - window->newest) / window->step;
    window->newest += steps * window->step;
    window->at_least = 0;
    for (int64_t age = RATE_WINDOW_STEPS; age >= 0; age--) {
        window->counts[age] = age >= steps ? window->counts[age - steps] : 0;
        window->at_least += age < RATE_WINDOW_STEPS ? window->counts[age] : 0;
    }
    return true;
}

/* After it has slid to that time. */
static inline void rate_window_add(struct rate_window *window, int64_t time)
{
    int64_t age = time >= window->newest ? 0 : (window->newest - time - 1) / window->step + 1;
    if (age <= RATE_WINDOW_STEPS)
        window->counts[age]++;
    window->at_least += age < RATE_WINDOW_STEPS;
}

#endif

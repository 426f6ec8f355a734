/* What a provider entry leaves out: by its filter, then by sampling, then by its rate limit. Needs the state lock. */
#ifndef SERVER_SESSIONS_GATE_H
#define SERVER_SESSIONS_GATE_H

#include "server/base/buffer.h"
#include "server/filters/filter.h"

/* How far an event got. */
enum gate_outcome {
    GATE_FILTERED,
    GATE_SAMPLED_OUT,
    GATE_RATE_LIMITED,
    GATE_PASSED,
};

/* Events, by the outcome that stopped them. */
struct left_out {
    uint64_t counts[GATE_PASSED];
};

struct gate {
    struct filter *filter; /* may be NULL */
    double sample;         /* the share that is kept */
    double rate_limit;     /* events a second; 0: none */

    double spent; /* of the second's worth that may come at once */
    int64_t spent_at;
    struct open_spans *open_spans;
};

static inline bool gate_is_open(const struct gate *gate)
{
    return !gate->filter && gate->sample == 1 && gate->rate_limit == 0;
}

/* From 0 to below 1. Every event of one activity draws the same, on any server; else every event of one span does. */
double gate_draw(const struct record_context *context, uint64_t serial);

/* `time` is the event's, in CLOCK_MONOTONIC, and must not be in the future. */
bool gate_has_room(struct gate *gate, int64_t time, const struct record_context *context);

void gate_clear(struct gate *gate);

/* The member `left_out`. */
void left_out_write(struct buffer *json, const struct left_out *left_out);

#endif

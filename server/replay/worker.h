/* One worker of a replay: it claims contexts, compiles and judges each, and tells its pool through shared memory. */
#ifndef SERVER_REPLAY_WORKER_H
#define SERVER_REPLAY_WORKER_H

#include "server/replay/job.h"

#define WORKER_LOADING UINT64_MAX
#define WORKER_CONDEMNED (UINT64_MAX - 1)

/* It outlives its process, and the next takes over what was claimed. */
struct worker_slot {
    /* The context in hand, or 0. The pool swaps in WORKER_CONDEMNED before a kill, so that just one of them counts it.
     */
    _Alignas(CACHE_LINE) uint64_t running;
    uint64_t plays;
    enum side side;
    struct number_range claimed; /* what is left of it */
    bool is_done;
    struct tally tally;
    char missing[DETAIL_BYTES];
    struct error error; /* why it could not start */
};

struct worker_board {
    _Alignas(CACHE_LINE) uint64_t next; /* the lowest number that nobody has claimed */
    struct worker_slot slots[];
};

/* A finding on its way through a pipe, which keeps so few bytes together. */
struct finding_message {
    struct finding finding;
    char name[256];
    char detail[DETAIL_BYTES];
};

typedef void finding_sink(void *context, const struct finding_message *message);

/* Returns when no context is left, or it could not start. */
void worker_run(const struct replay_job *job, struct worker_board *board, struct worker_slot *slot, finding_sink *sink,
                void *sink_context);

#endif

/*
 * Where one sampler's records come from: the agent if it can, else the server from outside, or some of each. For the
 * sampler's own thread, without the state lock.
 */
#ifndef SERVER_SAMPLING_SOURCES_H
#define SERVER_SAMPLING_SOURCES_H

#include "server/sampling/agent_stream.h"
#include "server/sampling/outside.h"

struct sources {
    /* The caller sets these three. */
    struct process *process;
    struct remote *remote;
    struct ledger ledger;

    struct agent_stream agent;
    struct outside *outside;
    struct perf_rings rings;
    ARRAY_OF(struct perf_sample) deferred; /* they wait for news of modules, and own their stacks */
    const char *mechanism;
    uint32_t sampled_pid; /* as perf events give it */
    int64_t ended;        /* CLOCK_MONOTONIC */
    int64_t step_at;
    int64_t processor_time; /* that the process used meanwhile; 0 if that is not known */
    bool missed_threads;
    char blind_reason[sizeof(((struct error *)0)->detail)]; /* why running threads give no stacks */
};

/* It gives up if `wake_fd` becomes readable. */
bool sources_open(struct sources *sources, uint32_t frequency, int wake_fd, struct error *error);

/* Enters what there is in the ledger. False if the agent's memory is corrupt. */
bool sources_read(struct sources *sources);

/* Unwinds the deferred samples that the modules are now known for; with `all`, the rest too. */
void sources_retry(struct sources *sources, bool all);

/* How long they may go unread. */
int64_t sources_patience(const struct sources *sources);

/* Takes no more samples. Read on until they are done, and once more. */
void sources_stop(struct sources *sources);
bool sources_are_done(const struct sources *sources);

uint64_t sources_lost(const struct sources *sources);

/* For any thread, while they are open. */
uint32_t sources_pauses(const struct sources *sources);

/* What the samples do not show, as a text to free, or NULL: as known once they are open, and once done. */
char *sources_first_warning(const struct sources *sources);
char *sources_last_warning(const struct sources *sources);

void sources_close(struct sources *sources);

#endif

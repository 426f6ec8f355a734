/* Sampling a process without its help, as far as the kernel lets the server. For a sampler's own thread. */
#ifndef SERVER_SAMPLING_OUTSIDE_H
#define SERVER_SAMPLING_OUTSIDE_H

#include "server/sampling/ledger.h"
#include "server/sampling/perf_rings.h"
#include "server/sampling/remote.h"

struct outside;

/* `pid` is as the server sees it. */
struct outside *outside_create(pid_t pid, struct remote *remote, struct ledger *ledger, bool samples_blocked,
                               struct error *error);

/* Returns NULL, or why they cannot be opened. */
const char *outside_open_events(struct outside *outside, struct perf_rings *rings);

/* As thread_watch_step. */
int64_t outside_step(struct outside *outside);

/* From a thread's id as the server sees it to the one that the process sees. */
uint32_t outside_inner_tid(struct outside *outside, uint32_t tid);

/* Makes the last round. Returns whether some threads could not be looked at, and gives the processor time used. */
bool outside_finish(struct outside *outside, int64_t *processor_time);

void outside_destroy(struct outside *outside);

#endif

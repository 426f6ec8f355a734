/*
 * From what the mechanisms record to samples. In wall-clock mode each round gives every thread the time since the last:
 * a blocked thread's goes to the stack that it is blocked in, and a running one's to the next stack that it gives.
 * For a sampler's own thread.
 */
#ifndef SERVER_SAMPLING_LEDGER_H
#define SERVER_SAMPLING_LEDGER_H

#include "proto/sampling/wire.h"
#include "server/base/buffer.h"

struct ledger {
    bool is_wall;
    bool once;
    int64_t period;
    /* Records of the kinds SAMPLE_RUNNING, SAMPLE_BLOCKED and SAMPLE_THREAD_NAME, for the caller to take away. */
    struct buffer entries;
    int64_t processor_time; /* that the running threads' samples stand for */

    struct ledger_thread *threads;
    bool had_round;
    size_t unserved; /* with `once`: threads of the first round that have no sample yet */
};

/* Takes any record, however senseless. */
void ledger_take(struct ledger *ledger, const struct sample_record *record, const void *payload);

/* With `once`: whether each thread has had its sample. */
bool ledger_is_complete(const struct ledger *ledger);

/* Enters the time that still waits for a stack, and forgets the threads. */
void ledger_settle(struct ledger *ledger);

#endif

/* A listener that counts the pool's work from its events alone. It knows the pool only by name. */
#ifndef TALLY_H
#define TALLY_H

#include <ringside.h>
#include <stdbool.h>
#include <stdio.h>

struct tally {
    struct ringside_listener *listener;
    uint64_t packed, enqueued, dequeued;
    uint64_t in_activity; /* of the dequeued */
    uint64_t unpaired;    /* each item's number, added at its enqueue and taken away at its dequeue */
    uint64_t missed;
};

bool tally_open(struct tally *tally);
void tally_close(struct tally *tally);
void tally_print(const struct tally *tally, FILE *file);

#endif

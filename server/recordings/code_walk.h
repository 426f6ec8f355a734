/* Going through a recording's blocks of code, in their order. For any one thread at a time. */
#ifndef SERVER_RECORDINGS_CODE_WALK_H
#define SERVER_RECORDINGS_CODE_WALK_H

#include "server/recordings/recording.h"

struct code_walk {
    struct recording *recording;
    ARRAY_OF(struct segment *) segments; /* those that it had at the beginning */
    size_t segment;
    size_t block;
    struct origin *origin; /* whose journal is in `fetcher.body` */
    struct block_fetcher fetcher;
};

void code_walk_begin(struct code_walk *walk, struct recording *recording);

/* Waits for the disk. Fetches the next sound block of that process, or with NULL of any. False at the end. */
bool code_walk_next(struct code_walk *walk, const struct origin *wanted);

/* All zeros is ignored. */
void code_walk_end(struct code_walk *walk);

#endif

/*
 * The spool: the shared memory in which compilations wait for their collector. The collector makes it, as a sealed
 * memfd, and any number of processes join it. What they have published is outside them, and so survives their crash.
 *
 * A compilation in progress holds a lane. A lane is a stream of the parts of compilation.h, which runs through a chain
 * of chunks. Its writer takes free chunks, and the collector frees each once the stream has left it.
 *
 * A process that joins draws a member number, and locks the byte at that offset through the open file description
 * that it maps. The kernel drops the lock with the mapping, which tells the collector that the member has ended, in any
 * PID namespace. Neither side trusts what the other wrote.
 */
#ifndef PROTO_SPOOL_H
#define PROTO_SPOOL_H

#include "proto/basics.h"

#define SPOOL_VARIABLE "RINGSIDE_COLLECT"        /* a path that opens the spool */
#define SPOOL_MAGIC UINT64_C(0x316c6f6f70735352) /* "RSspool1" */
#define SPOOL_LANES 1024
#define SPOOL_CHUNK_BYTES (32 * KIB)
#define SPOOL_MIN_BYTES (256 * KIB) /* of chunks */
#define SPOOL_MAX_BYTES (1 * GIB)
#define SPOOL_MAX_CHUNKS (SPOOL_MAX_BYTES / SPOOL_CHUNK_BYTES)

/* Set in the number of a member that could not take its lock, and whose end therefore cannot be seen. */
#define SPOOL_UNWATCHED (UINT32_C(1) << 31)

struct spool_lane {
    _Alignas(CACHE_LINE) uint32_t member; /* 0: free. A writer claims it, and the collector frees it. */
    uint32_t first_chunk;
    uint64_t published; /* bytes of the stream so far; whole parts only */
};

struct spool {
    uint64_t magic;
    uint32_t closed;  /* by the collector: begin no more */
    uint32_t refusal; /* the errno of the last process that could not join */

    _Alignas(CACHE_LINE) uint32_t members; /* numbers drawn */
    uint32_t lanes_used;                   /* no lane at or past this was ever claimed */
    uint64_t dropped;                      /* compilations */

    struct spool_lane lanes[SPOOL_LANES];
    uint32_t holders[SPOOL_MAX_CHUNKS]; /* of each chunk: its lane plus one, or 0 */
    uint32_t links[SPOOL_MAX_CHUNKS];   /* the chunk that follows each; written before any byte of that is published */
    uint8_t padding[64 * KIB - 2 * CACHE_LINE]; /* to the largest page */
    uint8_t chunks[][SPOOL_CHUNK_BYTES];        /* as many as the size of the file allows */
};

#endif

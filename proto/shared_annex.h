/*
 * What follows the pools in the memory of an agent that says HELLO_ANNEX: counters, gauges and threads' names. The
 * agent writes all of it, and it stays readable when the process is killed.
 */
#ifndef PROTO_SHARED_ANNEX_H
#define PROTO_SHARED_ANNEX_H

#include "include/ringside.h"
#include "proto/atomics.h"
#include "proto/basics.h"

/* The n-th schema that is a counter's or a gauge's has column n. Threads spread their counting over the rows. */
#define CELL_COLUMNS 4096
#define CELL_ROWS 16

/* A counter is the sum of its column. A gauge is the f64 in its first row. */
struct cells {
    _Alignas(CACHE_LINE) uint64_t rows[CELL_ROWS][CELL_COLUMNS];
};

/* In a cell: its value has gone on to newer memory. As an f64 it is a NaN that no gauge is given. */
#define CELL_MOVED UINT64_MAX

#define THREAD_NOTES 16384

/* Note n stands at n modulo THREAD_NOTES. A thread's latest note has its name. */
struct thread_note {
    uint32_t sealed; /* n + 1, stored last; 0 while the rest is written */
    uint32_t tid;
    char name[RINGSIDE_MAX_THREAD_NAME + 1];
};

struct shared_annex {
    struct cells cells;
    _Alignas(CACHE_LINE) uint32_t notes_begun;
    struct thread_note notes[THREAD_NOTES];
};

#endif

/*
 * What a server and an agent share while one sampler runs. This header is its specification.
 *
 * The server sends MESSAGE_SAMPLE with a sealed memfd and one end of a socket pair. On that socket the agent passes the
 * perf events that it opens, says which mechanism it chose, and closes it. From then on it holds no descriptor: it
 * appends records to the ring in the memfd until `stop` is set, or its connection ends.
 */
#ifndef PROTO_SAMPLING_WIRE_H
#define PROTO_SAMPLING_WIRE_H

#include "proto/control.h"

#define SAMPLING_MAX_FREQUENCY 10000
#define SAMPLING_MAX_STREAMS 8

enum sampling_descriptor {
    SAMPLING_MEMORY,
    SAMPLING_SOCKET,
};

struct perf_plan {
    uint32_t frequency;
    uint32_t stack_bytes;
    uint32_t processors;
    uint32_t max_events; /* one for each thread and processor; 0 asks for another mechanism */
};

struct sampling_request {
    struct message message;
    struct perf_plan plan;
    uint32_t is_wall; /* not 0: also tell what the threads do while they do not run */
};

/* How threads are sampled while they run. */
enum mechanism {
    MECHANISM_NONE,
    MECHANISM_PERF,
    MECHANISM_SIGNAL,
};

enum notice_type {
    NOTICE_EVENT = 1, /* with a perf event of the processor `value` */
    NOTICE_READY = 2, /* with the mechanism `value` */
    NOTICE_REFUSED = 3,
};

struct sampling_notice {
    uint32_t type;
    uint32_t value;
    int64_t time;      /* CLOCK_MONOTONIC, and... */
    int64_t wall_time; /* ...CLOCK_REALTIME at one moment, which lines up time namespaces */
    char reason[200];  /* for a refusal, or for MECHANISM_NONE */
};

enum sample_kind {
    SAMPLE_RUNNING = 1,   /* with a stack; the weight is processor time */
    SAMPLE_BLOCKED,       /* with a stack */
    SAMPLE_STILL_BLOCKED, /* where it last was */
    SAMPLE_AWAKE,         /* the weight belongs to the next stack that the thread gives of itself */
    SAMPLE_INTERRUPTED,   /* with a stack, from a blocked thread that was asked for one */
    SAMPLE_THREAD_NAME,   /* with the name */
    SAMPLE_THREAD_GONE,
    SAMPLE_ROUND_END, /* every thread has been looked at */
};

/* Followed by its payload, padded to 8 bytes. It may wrap round the ring's end. */
struct sample_record {
    uint32_t kind; /* stored last; 0 until then */
    uint32_t size; /* of the payload */
    uint32_t tid;
    uint32_t unused;
    int64_t time; /* CLOCK_MONOTONIC */
    int64_t weight;
};

static inline size_t sample_record_bytes(size_t payload_size)
{
    return sizeof(struct sample_record) + ROUND_UP(payload_size, 8);
}

#define SAMPLING_RING_BYTES (2 * MIB)

/* An agent that sees no heartbeat for so long takes the server for stopped, and pauses. */
#define SAMPLING_LEASE (2 * SECOND)

struct sampling_memory {
    /* Written by the server. */
    _Alignas(CACHE_LINE) uint32_t stop; /* a futex */
    uint32_t heartbeat;
    uint64_t read; /* bytes ever taken, and set to zeros again */

    /* Written by the agent. */
    _Alignas(CACHE_LINE) uint32_t done; /* it has written its last record */
    uint32_t pauses;
    uint64_t lost;
    int64_t processor_time; /* that the host has used since the start; set before `done` */
    uint64_t unwatched;     /* not 0: there were threads that could not be listed or looked at */

    _Alignas(CACHE_LINE) uint8_t ring[SAMPLING_RING_BYTES];
};

#endif

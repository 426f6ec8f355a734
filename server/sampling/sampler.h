/*
 * Sampling the stacks of a live process. Any number of samplers may run on one process, each at its own frequency.
 * The caller holds the state lock, on any thread, and no call blocks. Each change of status is announced to the loop.
 */
#ifndef SERVER_SAMPLING_SAMPLER_H
#define SERVER_SAMPLING_SAMPLER_H

#include "server/processes/process.h"

enum sampler_mode {
    SAMPLER_CPU,  /* threads while they run */
    SAMPLER_WALL, /* every thread, running or not */
};

struct sample_frame {
    /* Inside the instruction, so a caller's is its return address less 1. 0 for a frame that a runtime named. */
    uint64_t address;
    /* The rest are set only where the runtime named the frame, and each may be absent. */
    const char *name;
    const char *module;
    const char *file;
    const char *tier;
    uint32_t line;
};

struct sample {
    int64_t time;   /* of day, as the code map counts */
    int64_t weight; /* the nanoseconds that it stands for; may be many periods */
    uint32_t tid;
    bool blocked; /* the thread was not running */
    bool whole;   /* the last frame is the thread's root */
    size_t frame_count;
    const struct sample_frame *frames; /* leaf first; at least one, and at most LIMIT_STACK_FRAMES */
};

struct sampler_request {
    enum sampler_mode mode;
    uint32_t frequency; /* from 1 to LIMIT_SAMPLER_FREQUENCY */
    /*
     * Called on the sampling thread with the state lock, once the process's code map has caught up with the sample.
     * The sample's memory is only lent. It may call sampler_stop, but not sampler_destroy.
     */
    void (*take)(void *context, const struct sample *sample);
    void *context;
    bool once; /* in wall-clock mode: it gives one sample of each thread, and then finishes by itself */
};

#define SAMPLER_MAX_WARNINGS 2
#define SAMPLER_BLIND "running threads have no stacks" /* how the warning of the mechanism below begins */
#define SAMPLER_BLIND_MECHANISM "procfs"

struct sampler_status {
    enum {
        SAMPLER_STARTING,
        SAMPLER_RUNNING,
        SAMPLER_FINISHED, /* every sample has been delivered */
    } state;
    const char *mechanism; /* "perf_event", "signal", or "procfs" for blocked threads alone; NULL until it runs */
    int64_t began;         /* times of day; 0 until then */
    int64_t ended;
    uint64_t lost;        /* samples that were taken, and for which there was no room */
    bool process_exited;  /* that is why it finished */
    bool failed;          /* it finished because it could not start, or could not go on */
    struct error failure; /* if so */
    /* What it cannot see, such as some of the threads. Each is added once it is known, and stays. */
    const char *warnings[SAMPLER_MAX_WARNINGS];
    size_t warning_count;
};

struct sampler;

/* NULL if it is known at once that it cannot be done. It holds the process, and keeps its native modules fresh. */
struct sampler *sampler_start(struct process *process, const struct sampler_request *request, struct error *error);

/* Takes no more samples. Those already taken are still delivered, and then it is finished. May be called again. */
void sampler_stop(struct sampler *sampler);

const struct sampler_status *sampler_status(const struct sampler *sampler);

/* How often the agent has paused, up to this very moment. */
uint32_t sampler_pauses(const struct sampler *sampler);

/* Recordings hold this text, and their readers know a pause by it. */
#define SAMPLER_PAUSED "sampling paused for a while, because the server was not running"

/* Why a sampler that has finished did so before it was stopped, or NULL. */
const char *sampler_early_end(const struct sampler_status *status);

/* In any state; `take` is not called after it. NULL is ignored. */
void sampler_destroy(struct sampler *sampler);

/* At the server's end, without the lock: stops them all, and waits for their threads. */
void samplers_close(void);

#endif

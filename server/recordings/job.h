/* Disk work that is handed to a worker. For the loop's thread. */
#ifndef SERVER_RECORDINGS_JOB_H
#define SERVER_RECORDINGS_JOB_H

#include "proto/basics.h"

typedef void job_step(void *context);

/* Runs `work` on a worker, and then `done` on the loop's thread. Both begin with no lock held. */
void job_start(job_step *work, job_step *done, void *context);

/* For work on a thread of its own, which counts as a job between these two. */
void job_begin(void);
void job_end(void);

bool jobs_are_running(void);

#endif

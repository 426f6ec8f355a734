/* Running a replay in worker processes, so that a crash or a hang costs one context. It forks: for a lone thread. */
#ifndef SERVER_REPLAY_POOL_H
#define SERVER_REPLAY_POOL_H

#include "server/replay/job.h"

typedef void replay_progress(const struct tally *so_far);

/* Fails if a plug-in cannot be used at all. `progress` may be NULL. The caller frees the report either way. */
bool replay_run(const struct replay_job *job, replay_progress *progress, struct replay_report *report,
                struct error *error);

#endif

/* What Pyroscope's /ingest takes. Any thread. */
#ifndef SERVER_PROFILES_PYROSCOPE_H
#define SERVER_PROFILES_PYROSCOPE_H

#include "server/outbound/outbound.h"
#include "server/profiles/profile.h"

/* `labels` is an object of strings, or NULL. */
bool pyroscope_check_labels(const cJSON *labels, struct error *error);

/* Queues one process's profile, in as many posts as Pyroscope's limits call for. The counts are of samples. */
void pyroscope_post(struct outbound *target, const struct profile *profile, const cJSON *labels);

#endif

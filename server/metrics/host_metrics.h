/* The metrics of each live process, and its own counters and gauges: copied at one moment, and then written at leisure.
 */
#ifndef SERVER_METRICS_HOST_METRICS_H
#define SERVER_METRICS_HOST_METRICS_H

#include "server/base/buffer.h"

/* The caller holds the state lock. Every process catches up first. */
struct host_metrics *host_metrics_take(void);

/* Any thread. Appends the next part, and returns whether there is more. */
bool host_metrics_write(struct host_metrics *metrics, struct buffer *text);

void host_metrics_free(struct host_metrics *metrics);

#endif

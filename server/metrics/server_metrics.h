/* The server's metrics about itself. */
#ifndef SERVER_METRICS_SERVER_METRICS_H
#define SERVER_METRICS_SERVER_METRICS_H

#include "server/base/buffer.h"

/* For the loop's thread, when a request ends. `status` is 0 if it was never answered. */
void metrics_count_request(unsigned status);

struct http_load {
    size_t connections;
    size_t requests;
};

/* For the loop's thread, holding the state lock. */
void server_metrics_write(struct buffer *text, struct http_load load);

/* The `process_` figures that all of Prometheus's clients give. It reads /proc, so it is for a worker. */
void server_metrics_write_resources(struct buffer *text);

#endif

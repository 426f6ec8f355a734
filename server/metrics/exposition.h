/* Prometheus's text format, version 0.0.4. Any thread. */
#ifndef SERVER_METRICS_EXPOSITION_H
#define SERVER_METRICS_EXPOSITION_H

#include "server/base/buffer.h"

#define MEDIA_METRICS "text/plain; version=0.0.4; charset=utf-8"

/* Comes once, before all its series. A name that ends in `_total` is a counter's, and any other a gauge's. */
void metric_begin(struct buffer *text, const char *name, const char *help);

/* Adds to a list of labels. `value` may be anybody's bytes. */
void metric_label(struct buffer *labels, const char *name, const char *value);

/* One series. `labels` may be NULL. */
void metric_count(struct buffer *text, const char *name, const char *labels, uint64_t value);
void metric_real(struct buffer *text, const char *name, const char *labels, double value);

/* A whole metric that has one series and no label. */
void metric_single(struct buffer *text, const char *name, const char *help, uint64_t value);

#endif

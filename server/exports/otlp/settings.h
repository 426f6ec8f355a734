/* What a user asks of an export to a collector. */
#ifndef SERVER_EXPORTS_OTLP_SETTINGS_H
#define SERVER_EXPORTS_OTLP_SETTINGS_H

#include "server/exports/otlp/batch.h"
#include "server/outbound/outbound.h"

struct otlp_settings {
    struct outbound_options target; /* it points into the body */
    struct selection selection;
    bool signals[OTLP_SIGNALS];
    bool follow;
    bool gzip;
    size_t batch_size;
    int64_t batch_delay;
};

/* On success the caller clears the selection. */
bool otlp_settings_parse(struct otlp_settings *settings, const cJSON *body, struct error *error);

/* All but the target's URL and headers, into an open object. */
void otlp_settings_write(struct buffer *json, const struct otlp_settings *settings);

#endif

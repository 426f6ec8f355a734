/* What `ringside serve --check` prints: each value in force, and its source. A secret is only said to be there. */
#ifndef SERVER_CONFIG_REPORT_H
#define SERVER_CONFIG_REPORT_H

#include "server/config/settings.h"

void settings_write_text(struct buffer *text, const struct settings *settings);

/* The members `server`, `sources`, `sessions` and `triggers`, into an object that has been begun. */
void settings_write_json(struct buffer *json, const struct settings *settings);

#endif

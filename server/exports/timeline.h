/*
 * A session as a picture of a given width, for the dashboard: what is narrower than a pixel is merged, and pixels grow
 * where that is still too much. It is made as a file in a format is, but is not in their table.
 */
#ifndef SERVER_EXPORTS_TIMELINE_H
#define SERVER_EXPORTS_TIMELINE_H

#include "server/exports/exporter.h"

extern const struct export_format timeline_format;

#endif

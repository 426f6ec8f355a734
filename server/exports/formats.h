/* The one table of the formats that a session can be written in. */
#ifndef SERVER_EXPORTS_FORMATS_H
#define SERVER_EXPORTS_FORMATS_H

#include "server/exports/exporter.h"

/* The format NAME is `NAME_format`. The first is the default of a download. */
#define EACH_EXPORT_FORMAT(FORMAT) \
    FORMAT(ringside) FORMAT(ndjson) FORMAT(csv) FORMAT(text) FORMAT(chrome) FORMAT(perfetto)

#define DECLARE_EXPORT_FORMAT(name) extern const struct export_format name##_format;
EACH_EXPORT_FORMAT(DECLARE_EXPORT_FORMAT)

/* Their names, each followed by a space, as an option's `choices`. */
#define EXPORT_FORMAT_NAME(name) #name " "
#define EXPORT_FORMAT_NAMES EACH_EXPORT_FORMAT(EXPORT_FORMAT_NAME)

/* NULL gives the default. An unknown name is an error, in which it is called `field`. */
const struct export_format *export_format_named(const char *field, const char *name, struct error *error);

/* The format whose extension the path ends in, or NULL. */
const struct export_format *export_format_of_path(const char *path);

#endif

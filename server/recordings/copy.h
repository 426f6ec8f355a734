/* The export format `ringside`: any session, or a selection from it, as one file. */
#ifndef SERVER_RECORDINGS_COPY_H
#define SERVER_RECORDINGS_COPY_H

#include "server/exports/exporter.h"

/* With the state lock, before the first step: the copy gets this name, or none, in place of the session's. */
void copy_rename(struct exporter *exporter, const char *name);

#endif

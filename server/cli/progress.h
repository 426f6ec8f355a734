/*
 * One line on standard error that says how far long work has come. It appears only on a terminal, and only once the
 * work has taken half a second. For one thread at a time.
 */
#ifndef SERVER_CLI_PROGRESS_H
#define SERVER_CLI_PROGRESS_H

#include "proto/basics.h"

/* These two units are shown in a form of their own. Any other is a plural, such as "events". */
#define PROGRESS_BYTES "bytes"
#define PROGRESS_TIME "ns"

/* `label` is such as "Recording", and is not copied. `total` is 0 if it is not known. */
void progress_start(const char *label, uint64_t total, const char *unit);

/* Costs a reading of the clock, and draws at most ten times a second. */
void progress_update(uint64_t done);

/* Words after the figures, such as "3 lost", from the next drawing on. */
PRINTF_LIKE(1) void progress_note(const char *format, ...);

/* Wipes the line, as is needed before any other output. The next update draws it again. */
void progress_clear(void);

#endif

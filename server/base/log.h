/*
 * The server's log, on standard error. Any thread may write to it, with any lock held: nothing here waits for a reader,
 * or allocates. A message must never hold a credential; any other text is safe in one.
 */
#ifndef SERVER_BASE_LOG_H
#define SERVER_BASE_LOG_H

#include "proto/basics.h"

/* The levels of events, and in the order of their choices. */
#define LOG_LEVEL_CHOICES "critical error warning info verbose"
enum log_level {
    LOG_LEVEL_CRITICAL,
    LOG_LEVEL_ERROR,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_INFO,
    LOG_LEVEL_VERBOSE,
};

#define LOG_FORMAT_CHOICES "text json"
enum log_format {
    LOG_FORMAT_TEXT,
    LOG_FORMAT_JSON,
};

/* Until it is open, as in every other command, a message is written at once, as "ringside: MESSAGE". */
void log_open(void);
void log_configure(enum log_level level, enum log_format format);

/* Writes what is left, unless nobody reads it. */
void log_flush(void);

/* Messages of one `format`, which must be a constant, count as repeats. A critical one is flushed. */
PRINTF_LIKE(2) void log_write(enum log_level level, const char *format, ...);

#define log_critical(...) log_write(LOG_LEVEL_CRITICAL, __VA_ARGS__) /* the server cannot go on */
#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)       /* something of its own failed */
#define log_warning(...) log_write(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_verbose(...) log_write(LOG_LEVEL_VERBOSE, __VA_ARGS__)

/* For audit.h: the members of a JSON object, with no braces. They are written at every level. */
void log_audit(const char *members);

#endif

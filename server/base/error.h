/* A failure, with its cause in words that a user can act on. */
#ifndef SERVER_BASE_ERROR_H
#define SERVER_BASE_ERROR_H

#include "proto/basics.h"

enum error_kind {
    ERROR_INVALID,
    ERROR_FORBIDDEN,
    ERROR_NOT_FOUND,
    ERROR_CONFLICT,
    ERROR_LIMIT,
    ERROR_NO_ROOM, /* on the disk, or in the quota */
    ERROR_SYSTEM,
};

struct error {
    enum error_kind kind;
    char detail[512];
    unsigned column; /* in a filter, from 1; else 0 */
};

PRINTF_LIKE(3) void error_set(struct error *error, enum error_kind kind, const char *format, ...);

/* Is false, so that a function can `return fail(error, …)`. */
#define fail(error, ...) (error_set(error, __VA_ARGS__), false)

/* For a command: one line on standard error, with spaces for control characters. The server uses log.h. */
PRINTF_LIKE(1) void log_line(const char *format, ...);

#endif

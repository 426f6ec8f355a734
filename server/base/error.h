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
    ERROR_SYSTEM,
};

struct error {
    enum error_kind kind;
    char detail[512];
};

PRINTF_LIKE(3) void error_set(struct error *error, enum error_kind kind, const char *format, ...);

/* Is false, so that a function can `return fail(error, …)`. */
#define fail(error, ...) (error_set(error, __VA_ARGS__), false)

/* One line on standard error. Control characters in it become spaces. */
PRINTF_LIKE(1) void log_line(const char *format, ...);

#endif

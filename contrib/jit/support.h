/* What every part needs: memory, the clock, and a way to stop with an error. The example JIT has one thread. */
#ifndef JIT_SUPPORT_H
#define JIT_SUPPORT_H

#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define NANOSECONDS_PER_SECOND 1000000000u

/* Sets the FILE of later errors. */
void fail_set_file(const char *file);

/* Prints "FILE:LINE: error: ..." and exits with status 1. Line 0 is left out. */
_Noreturn void fail(uint32_t line, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Zeroed memory, never NULL. */
void *allocate(size_t count, size_t size);

/* Makes room for one more item in an array that began as NULL and holds `count`. Returns the array. */
void *grow(void *items, size_t count, size_t size);

uint64_t nanoseconds(clockid_t clock);

#endif

#include "support.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static const char *failing_file = "example-jit";

void fail_set_file(const char *file)
{
    failing_file = file;
}

void fail(uint32_t line, const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    fflush(stdout);
    if (line)
        fprintf(stderr, "%s:%u: error: %s\n", failing_file, line, message);
    else
        fprintf(stderr, "%s: error: %s\n", failing_file, message);
    exit(1);
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        fail(0, "out of memory");
    return memory;
}

void *grow(void *items, size_t count, size_t size)
{
    /* Capacities are powers of two from 16 up, so the count alone tells when the array is full. */
    if (count && (count < 16 || (count & (count - 1))))
        return items;
    void *larger = realloc(items, (count ? 2 * count : 16) * size);
    if (!larger)
        fail(0, "out of memory");
    return larger;
}

uint64_t nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NANOSECONDS_PER_SECOND + (uint64_t)now.tv_nsec;
}

#include "server/base/allocate.h"

#include <limits.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "proto/atomics.h"
#include "server/base/log.h"
#include "server/base/mutex.h"

/* Pieces small enough to lie in the heap, where they can be used again whatever limit the process is given later. */
#define RESERVE_PIECE_BYTES (512 * KIB)
#define RESERVE_PIECES 64

static pthread_mutex_t reserve_lock = PTHREAD_MUTEX_INITIALIZER;
static void *reserve[RESERVE_PIECES];
static size_t pieces;
static bool is_short;

void out_of_memory(void)
{
    log_critical("out of memory");
    abort();
}

bool allocate_set_aside(void)
{
    WITH_MUTEX(&reserve_lock);
    /* glibc would otherwise settle on a number of arenas for good, and ignore the one that is set below. */
    mallopt(M_ARENA_TEST, INT_MAX);
    /* As much again must be free, or the shortage would be back at once. */
    void *margin = malloc(2 * RESERVE_PIECES * RESERVE_PIECE_BYTES);
    bool has_margin = *(void *volatile *)&margin != NULL;
    free(margin);
    while (has_margin && pieces < RESERVE_PIECES && (reserve[pieces] = malloc(RESERVE_PIECE_BYTES)))
        pieces++;
    if (pieces == RESERVE_PIECES)
        store_relaxed(&is_short, false);
    return pieces == RESERVE_PIECES;
}

bool allocate_is_short(void)
{
    return load_relaxed(&is_short);
}

void allocate_draw_on_reserve(void)
{
    WITH_MUTEX(&reserve_lock);
    store_relaxed(&is_short, true);
    if (pieces == 0)
        out_of_memory();
    /* A thread that cannot get an arena of its own never looks in the heap, unless it is made to share one. */
    mallopt(M_ARENA_MAX, 1);
    /* At once, half of what is left: libraries allocate too, and do not come here. */
    for (size_t kept = pieces / 2; pieces > kept;)
        free(reserve[--pieces]);
}

void *allocate(size_t size)
{
    return reallocate(NULL, size);
}

void *allocate_zeroed(size_t size)
{
    void *memory;
    while (!(memory = calloc(1, MAX(size, 1))))
        allocate_draw_on_reserve();
    return memory;
}

void *reallocate(void *memory, size_t size)
{
    void *moved;
    while (!(moved = realloc(memory, MAX(size, 1))))
        allocate_draw_on_reserve();
    return moved;
}

char *copy_string(const char *text)
{
    size_t size = strlen(text) + 1;
    return memcpy(allocate(size), text, size);
}

char *format_string(const char *format, ...)
{
    for (char *text;; allocate_draw_on_reserve()) {
        va_list arguments;
        va_start(arguments, format);
        int length = vasprintf(&text, format, arguments);
        va_end(arguments);
        if (length >= 0)
            return text;
    }
}

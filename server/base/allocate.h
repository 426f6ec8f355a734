/*
 * Allocation that does not fail. When the system refuses memory it draws on a reserve, and the budget (memory.h) stops
 * all growth. Only if that runs out too does the server end, which no host minds. Any thread.
 */
#ifndef SERVER_BASE_ALLOCATE_H
#define SERVER_BASE_ALLOCATE_H

#include "proto/basics.h"

_Noreturn void out_of_memory(void);

/* Fills the reserve, which costs address space and next to no memory. False if the system has none to spare. */
bool allocate_set_aside(void);

/* For whoever was refused memory, and will try again. */
void allocate_draw_on_reserve(void);

/* Whether the reserve was drawn on since it was last filled. */
bool allocate_is_short(void);

#define ALLOCATOR __attribute__((returns_nonnull))

ALLOCATOR void *allocate(size_t size);
ALLOCATOR void *allocate_zeroed(size_t size);
ALLOCATOR void *reallocate(void *memory, size_t size);
ALLOCATOR char *copy_string(const char *text);
ALLOCATOR PRINTF_LIKE(1) char *format_string(const char *format, ...);

/* A growable array, such as `ARRAY_OF(int) numbers = {0}`. Free its `items`. */
#define ARRAY_OF(type)   \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

typedef ARRAY_OF(const char *) text_list;

#define ARRAY_APPEND(array, item)                                                                             \
    do {                                                                                                      \
        if ((array)->count == (array)->capacity) {                                                            \
            (array)->capacity = MAX(2 * (array)->capacity, 4);                                                \
            (array)->items = reallocate((array)->items, sizeof(typeof(*(array)->items)) * (array)->capacity); \
        }                                                                                                     \
        (array)->items[(array)->count++] = (item);                                                            \
    } while (0)

#endif

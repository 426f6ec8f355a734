/* Allocation that ends the server when it fails. Limits bound what clients and agents can ask for, and no host minds.
 */
#ifndef SERVER_BASE_ALLOCATE_H
#define SERVER_BASE_ALLOCATE_H

#include "proto/basics.h"

_Noreturn void out_of_memory(void);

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

#define ARRAY_APPEND(array, item)                                                                             \
    do {                                                                                                      \
        if ((array)->count == (array)->capacity) {                                                            \
            (array)->capacity = MAX(2 * (array)->capacity, 4);                                                \
            (array)->items = reallocate((array)->items, sizeof(typeof(*(array)->items)) * (array)->capacity); \
        }                                                                                                     \
        (array)->items[(array)->count++] = (item);                                                            \
    } while (0)

#endif

/* uthash, on the memory of allocate.h. */
#ifndef SERVER_BASE_HASH_H
#define SERVER_BASE_HASH_H

#include "server/base/allocate.h"

#define uthash_malloc(size) allocate(size)
#define uthash_fatal(message) out_of_memory()

#include <uthash.h>

/* Empties a table whose handle is `hh`, and frees each item. */
#define HASH_FREE_ALL(head)                              \
    do {                                                 \
        typeof(head) hash_item = (head);                 \
        HASH_CLEAR(hh, head);                            \
        while (hash_item) {                              \
            typeof(head) hash_next = hash_item->hh.next; \
            free(hash_item);                             \
            hash_item = hash_next;                       \
        }                                                \
    } while (0)

#endif

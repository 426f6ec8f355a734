/* The executable memory: one reservation, so that all generated code can reach all other, cut into heaps by purpose. */
#ifndef JIT_HEAP_H
#define JIT_HEAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CODE_HEAP_BYTES ((size_t)64 << 20)

enum heap_id {
    HEAP_HELPERS,
    HEAP_JUMP_STUBS,
    HEAP_DISPATCH_STUBS,
    HEAP_BASELINE,
    HEAP_OPTIMIZED,
    HEAP_DYNAMIC, /* dynamic functions, of both tiers */
    HEAP_COUNT
};

struct code_heap {
    const char *name;
    bool has_holes; /* its code gets freed */
    uint8_t *base;
    uint8_t *end; /* of the used part */
    struct ringside_code_heap *ringside;
};

extern struct code_heap code_heaps[HEAP_COUNT];

/* False, with `errno` set, if the system gives no executable memory. */
bool code_heaps_create(void);

/*
 * Memory filled with traps. Write it and name it, and only then call diagnostics_heap_grew: that way Ringside never
 * sees a used byte without a name. Fails if the heap is full, and collecting garbage does not help.
 */
uint8_t *code_heap_allocate(struct code_heap *heap, size_t size);

/* Only for the heap that has holes. The next allocation of about that size gets the same address. */
void code_heap_free(uint8_t *start, size_t size);

/* Fills in the operand of a call or jump: four bytes that hold the distance from their own end. */
void code_write_distance(uint8_t *at, const void *target);
void code_write_address(uint8_t *at, uintptr_t address);

#endif

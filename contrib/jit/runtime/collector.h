/*
 * The object heap, and a generational mark-and-sweep collector that moves nothing.
 *
 * An object that survives a collection is old. Most collections look only at young objects, and so must know which old
 * ones point to them. That is the write barrier's job: whoever stores an object in a field marks the field's card.
 * Any word on the stack that points into an object keeps it alive, so generated code needs no stack maps.
 */
#ifndef JIT_COLLECTOR_H
#define JIT_COLLECTOR_H

#define CARD_SHIFT 9 /* a card is one byte, and stands for 512 bytes of heap */

#ifndef __ASSEMBLER__
#include "language/value.h"

#define MAX_OBJECTS 1048576

/* The card of an address is the byte at collector_card_bias + (address >> CARD_SHIFT). */
extern uintptr_t collector_card_bias;

void collector_start(const void *stack_base);

/* May collect first. The fields are nil. `line` is blamed if the heap is full. */
struct object *collector_allocate(uint32_t class_id, uint32_t line);

/* The write barrier, for C. Generated code has its own, in code/glue.S. */
void collector_store(value *field, value stored);

/* A full collection. Returns how many objects are left. */
uint32_t collector_collect_all(void);
#endif

#endif

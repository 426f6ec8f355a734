/*
 * A stack as it travels, in a sample or on an event:
 *
 *     u64 flags, and then for each frame, leaf first, a u64 address inside its instruction
 *
 * An address of 0 begins a frame that a runtime named: a u32 line, and its name, module, file and tier. Strings end in
 * a NUL, and an empty one is absent. Fewer than 8 bytes at the end are padding.
 */
#ifndef PROTO_UNWIND_STACK_H
#define PROTO_UNWIND_STACK_H

#include "include/ringside.h"
#include "proto/bytes.h"

#define STACK_MAX_FRAMES 512
#define STACK_MAX_BYTES (48 * KIB)
#define STACK_MAX_STRING 1023

enum stack_flag {
    STACK_WHOLE = 1 << 0, /* the last frame is the thread's root */
};

struct stack_writer {
    uint8_t *bytes;
    size_t capacity;
    size_t size;
    size_t frames;
    bool is_full;
};

static inline struct stack_writer stack_writer_of(void *bytes, size_t capacity)
{
    put_number(bytes, 0, 8);
    return (struct stack_writer){.bytes = bytes, .capacity = capacity, .size = 8};
}

/* NULL, now and from now on, if there is no room. */
static inline uint8_t *stack_reserve_frame(struct stack_writer *stack, size_t size)
{
    stack->is_full |= stack->frames == STACK_MAX_FRAMES || stack->capacity - stack->size < size;
    if (stack->is_full)
        return NULL;
    stack->frames++;
    stack->size += size;
    return stack->bytes + stack->size - size;
}

/* A thread that has called through a null pointer is at 0, which would begin a named frame. It is given as 1. */
static inline void stack_add_address(struct stack_writer *stack, uint64_t address)
{
    uint8_t *at = stack_reserve_frame(stack, 8);
    if (at)
        put_number(at, MAX(address, 1), 8);
}

static inline void stack_add_name(struct stack_writer *stack, const struct ringside_frame_name *name)
{
    const char *strings[] = {name->name, name->module, name->file, name->tier};
    size_t lengths[COUNT_OF(strings)], size = 8 + 4;
    for (size_t i = 0; i < COUNT_OF(strings); i++) {
        strings[i] = strings[i] ? strings[i] : "";
        lengths[i] = strnlen(strings[i], STACK_MAX_STRING);
        size += lengths[i] + 1;
    }
    uint8_t *at = stack_reserve_frame(stack, size);
    if (!at)
        return;
    at = put_number(put_number(at, 0, 8), name->line, 4);
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        at = put_number(put_bytes(at, strings[i], lengths[i]), 0, 1);
}

static inline bool stack_is_whole(const void *bytes)
{
    return *(const uint8_t *)bytes & STACK_WHOLE;
}

#endif

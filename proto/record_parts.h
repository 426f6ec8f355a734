/*
 * What only some records in shared memory have. Each flag of `struct record` adds a part after the padded payload, in
 * the order of the flags. Every part is a multiple of 8 bytes.
 */
#ifndef PROTO_RECORD_PARTS_H
#define PROTO_RECORD_PARTS_H

#include "proto/bytes.h"

enum record_flag {
    RECORD_ACTIVITY = 1 << 0, /* 16 bytes */
    /* At most one of these three. */
    RECORD_INSIDE = 1 << 1, /* u64 span */
    RECORD_BEGIN = 1 << 2,  /* u64 span | u64 parent */
    RECORD_END = 1 << 3,    /* u64 span | u64 parent | u64 the counter at its begin; the payload is empty */
    RECORD_STACK = 1 << 4,  /* u64 size | that many bytes, padded */
    RECORD_ANY_SPAN = RECORD_INSIDE | RECORD_BEGIN | RECORD_END,
    RECORD_ANY_FLAG = RECORD_ACTIVITY | RECORD_ANY_SPAN | RECORD_STACK,
};

/* With this much the largest event still fits the largest chunk. */
#define RECORD_MAX_STACK_BYTES 4000

/* A member counts only if its flag is set. */
struct record_parts {
    uint16_t flags;
    uint32_t stack_bytes;
    uint8_t activity[16];
    uint64_t span;
    uint64_t parent;
    uint64_t began;
    const void *stack;
};

static inline size_t record_parts_bytes(const struct record_parts *parts)
{
    unsigned flags = parts->flags;
    return (flags & RECORD_ACTIVITY ? 16 : 0) + (flags & RECORD_INSIDE ? 8 : 0) + (flags & RECORD_BEGIN ? 16 : 0) +
           (flags & RECORD_END ? 24 : 0) + (flags & RECORD_STACK ? 8 + ROUND_UP((size_t)parts->stack_bytes, 8) : 0);
}

static inline void record_parts_write(const struct record_parts *parts, uint8_t *at)
{
    unsigned flags = parts->flags;
    if (flags & RECORD_ACTIVITY)
        at = put_bytes(at, parts->activity, sizeof parts->activity);
    if (flags & RECORD_ANY_SPAN)
        at = put_number(at, parts->span, 8);
    if (flags & (RECORD_BEGIN | RECORD_END))
        at = put_number(at, parts->parent, 8);
    if (flags & RECORD_END)
        at = put_number(at, parts->began, 8);
    if (flags & RECORD_STACK)
        put_bytes(put_number(at, parts->stack_bytes, 8), parts->stack, parts->stack_bytes);
}

/* Reads each number once, so the bytes may be shared; `stack` then points into them. Absent members become 0. */
static inline bool record_parts_read(struct byte_reader *reader, uint16_t flags, struct record_parts *parts)
{
    *parts = (struct record_parts){.flags = flags};
    const void *activity = flags & RECORD_ACTIVITY ? read_bytes(reader, sizeof parts->activity) : NULL;
    if (activity)
        memcpy(parts->activity, activity, sizeof parts->activity);
    parts->span = flags & RECORD_ANY_SPAN ? read_number(reader, 8) : 0;
    parts->parent = flags & (RECORD_BEGIN | RECORD_END) ? read_number(reader, 8) : 0;
    parts->began = flags & RECORD_END ? read_number(reader, 8) : 0;
    uint64_t stack_bytes = flags & RECORD_STACK ? read_number(reader, 8) : 0;
    if (stack_bytes > RECORD_MAX_STACK_BYTES)
        return false;
    parts->stack_bytes = (uint32_t)stack_bytes;
    parts->stack = stack_bytes > 0 ? read_bytes(reader, ROUND_UP(stack_bytes, 8)) : NULL;
    unsigned of_span = flags & RECORD_ANY_SPAN;
    return !reader->failed && !(flags & ~RECORD_ANY_FLAG) && (of_span & (of_span - 1)) == 0 &&
           (!of_span || parts->span != 0);
}

#endif

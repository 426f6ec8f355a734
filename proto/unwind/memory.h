/* A thread's memory as the unwinder sees it: any read may fail, and none faults. Safe in a signal handler. */
#ifndef PROTO_UNWIND_MEMORY_H
#define PROTO_UNWIND_MEMORY_H

#include "proto/basics.h"

/* Aligned, so that a block never spans two pages. */
#define MEMORY_BLOCK_BYTES 512
#define MEMORY_BLOCKS 32

struct unwind_memory {
    bool (*read_block)(struct unwind_memory *memory, uint64_t address, uint8_t *block);

    /* A stretch of the stack that can be read directly. It may be empty. */
    const uint8_t *stack;
    uint64_t stack_start;
    uint64_t stack_size;
    bool stack_is_copy; /* the thread has run on since, so the rest of its stack is of no use */

    uint64_t addresses[MEMORY_BLOCKS];
    uint8_t blocks[MEMORY_BLOCKS][MEMORY_BLOCK_BYTES];
};

/* Before each walk. */
void memory_forget_blocks(struct unwind_memory *memory);

bool memory_read(struct unwind_memory *memory, uint64_t address, void *to, size_t size);
bool memory_read_stack_slowly(struct unwind_memory *memory, uint64_t address, uint64_t *word);

/* A sanitizer would object to a look at the gaps that it leaves between a frame's variables. */
#define READS_ANY_FRAME __attribute__((no_sanitize("address", "thread")))

READS_ANY_FRAME static inline bool memory_read_stack(struct unwind_memory *memory, uint64_t address, uint64_t *word)
{
    uint64_t offset = address - memory->stack_start;
    if (offset >= memory->stack_size || memory->stack_size - offset < sizeof *word)
        return memory_read_stack_slowly(memory, address, word);
    typedef uint64_t __attribute__((aligned(1), may_alias)) any_word;
    *word = *(const any_word *)(memory->stack + offset);
    return true;
}

/* After one failed read every read gives 0, so a caller checks `failed` once. */
struct memory_cursor {
    struct unwind_memory *memory;
    uint64_t at;
    bool failed;
};

uint64_t cursor_unsigned(struct memory_cursor *cursor, size_t size);
int64_t cursor_signed(struct memory_cursor *cursor, size_t size);
uint64_t cursor_uleb128(struct memory_cursor *cursor);
int64_t cursor_sleb128(struct memory_cursor *cursor);

#endif

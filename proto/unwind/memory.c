#include "proto/unwind/memory.h"

#include <string.h>

#define NO_BLOCK 1

void memory_forget_blocks(struct unwind_memory *memory)
{
    for (size_t i = 0; i < MEMORY_BLOCKS; i++)
        memory->addresses[i] = NO_BLOCK;
}

static const uint8_t *block_at(struct unwind_memory *memory, uint64_t address)
{
    /* Not the low bits: the steps of a binary search are powers of two apart. */
    size_t slot = (size_t)(address * UINT64_C(0x9E3779B97F4A7C15) >> 40) % MEMORY_BLOCKS;
    if (memory->addresses[slot] != address)
        memory->addresses[slot] = memory->read_block(memory, address, memory->blocks[slot]) ? address : NO_BLOCK;
    return memory->addresses[slot] == address ? memory->blocks[slot] : NULL;
}

bool memory_read(struct unwind_memory *memory, uint64_t address, void *to, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t offset = (address + done) % MEMORY_BLOCK_BYTES, part = MIN(size - done, MEMORY_BLOCK_BYTES - offset);
        const uint8_t *block = block_at(memory, address + done - offset);
        if (!block)
            return false;
        memcpy((uint8_t *)to + done, block + offset, part);
        done += part;
    }
    return true;
}

bool memory_read_stack_slowly(struct unwind_memory *memory, uint64_t address, uint64_t *word)
{
    return !memory->stack_is_copy && memory_read(memory, address, word, sizeof *word);
}

uint64_t cursor_unsigned(struct memory_cursor *cursor, size_t size)
{
    uint64_t value = 0;
    cursor->failed = cursor->failed || !memory_read(cursor->memory, cursor->at, &value, size);
    cursor->at += size;
    return cursor->failed ? 0 : value;
}

static int64_t extend_sign(uint64_t value, size_t bits)
{
    return bits == 0 || bits >= 64 ? (int64_t)value : (int64_t)(value << (64 - bits)) >> (64 - bits);
}

int64_t cursor_signed(struct memory_cursor *cursor, size_t size)
{
    return extend_sign(cursor_unsigned(cursor, size), 8 * size);
}

uint64_t cursor_uleb128(struct memory_cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = cursor_unsigned(cursor, 1);
        value |= (byte & 0x7F) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->failed = true;
    return 0;
}

int64_t cursor_sleb128(struct memory_cursor *cursor)
{
    uint64_t start = cursor->at, value = cursor_uleb128(cursor);
    return extend_sign(value, 7 * (size_t)(cursor->at - start));
}

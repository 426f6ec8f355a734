/*
 * A store's stacks as bytes, for recordings. They go in pieces, each with the names that it needs, so that a damaged
 * piece costs its own stacks and never gives another a wrong name. A piece is little-endian u32s and arrays:
 *
 *     version (1)
 *     count, and that many strings that end in a NUL
 *     count, and each struct stack_mapping
 *     count, and each struct stack_location, with its `line_count` lines
 *     count, and each struct stack_node; the first is number 3
 *     count, and pairs of a stack's number and its node
 *     count, and pairs of a stack's number and that of an equal stack, in this piece or one before
 *
 * A writer is for one thread at a time, and reading is for any.
 */
#ifndef SERVER_STACKS_PIECE_H
#define SERVER_STACKS_PIECE_H

#include "server/base/buffer.h"
#include "server/stacks/store.h"

/* One for each origin in each file. Begin with only `store` set. */
struct stack_writer {
    struct stack_store *store;
    ARRAY_OF(uint32_t) wanted;
    struct stack_table *table; /* of the last stack written */
    struct intern_set written; /* from a node of that table to the number under which it went */
    uint32_t recent[64];
};

/* For each record that has a stack. Repeats cost little. */
void stack_writer_note(struct stack_writer *writer, uint32_t number);

static inline bool stack_writer_has_work(const struct stack_writer *writer)
{
    return writer->wanted.count > 0;
}

/*
 * Appends one piece of at most a few MiB, with noted stacks that are settled; false if there are none. With `wait` it
 * awaits them, so `while (stack_writer_flush(writer, true, piece))` leaves none.
 */
bool stack_writer_flush(struct stack_writer *writer, bool wait, struct buffer *piece);

void stack_writer_close(struct stack_writer *writer);

/*
 * Adds a piece's stacks to a store, under their old numbers. It may have been read before. False if it is malformed,
 * or the store has LIMIT_RECORDED_STACK_BYTES.
 */
bool stack_piece_read(struct stack_store *store, const void *bytes, size_t size);

#endif

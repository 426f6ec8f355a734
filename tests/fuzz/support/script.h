/* An input as a list of steps, for the targets that play one side of an agent's connection. */
#ifndef TESTS_FUZZ_SUPPORT_SCRIPT_H
#define TESTS_FUZZ_SUPPORT_SCRIPT_H

#include "proto/shared_memory.h"
#include "tests/fuzz/support/fuzz.h"

#define SCRIPT_MAX_STEPS 64

/* Each is a u8 action, a u8 whose meaning depends on that, and a piece. */
static inline void script_add(struct buffer *script, unsigned action, unsigned detail, const void *bytes, size_t size)
{
    fuzz_put_number(script, action | detail << 8, 2);
    fuzz_put_piece(script, size ? bytes : "", size);
}

static inline void script_play(const uint8_t *bytes, size_t size,
                               void (*take)(unsigned action, unsigned detail, struct byte_reader piece))
{
    struct byte_reader input = byte_reader_of(bytes, size);
    for (int step = 0; step < SCRIPT_MAX_STEPS && input.left >= 4; step++) {
        unsigned head = (unsigned)read_number(&input, 2);
        take(head & 0xff, head >> 8, fuzz_take_piece(&input));
    }
}

enum scribbled_area {
    AREA_HEADER,
    AREA_LOSSES,
    AREA_LOSSES_BY_TYPE,
    AREA_CELLS,
    AREA_NOTES,
    AREA_POOL, /* for each pool: its bitmap, and after that its chunks' states */
    AREA_COUNT = AREA_POOL + POOL_COUNT,
};

/* Of each area, only so much is written to. */
#define AREA_BYTES 512

static inline uint8_t *script_area(const struct shared_memory *memory, unsigned area)
{
    void *starts[AREA_COUNT] = {memory->header, memory->header->losses, memory->header->losses_by_type,
                                &memory->annex->cells, &memory->annex->notes_begun};
    for (int pool = 0; pool < POOL_COUNT; pool++)
        starts[AREA_POOL + pool] = memory->pools[pool].taken;
    return starts[area % AREA_COUNT];
}

/* The piece is a u16 offset, and what to write there. */
static inline void script_scribble(const struct shared_memory *memory, unsigned area, struct byte_reader piece)
{
    size_t offset = read_number(&piece, 2) % AREA_BYTES;
    memcpy(script_area(memory, area) + offset, piece.at, MIN(piece.left, AREA_BYTES - offset));
}

static inline void script_add_scribble(struct buffer *script, unsigned action, enum scribbled_area area, size_t offset,
                                       const void *bytes, size_t size)
{
    AUTO_BUFFER piece = {0};
    fuzz_put_number(&piece, offset, 2);
    buffer_append(&piece, bytes, size);
    script_add(script, action, area, piece.bytes, piece.length);
}

#endif

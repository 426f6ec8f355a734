/*
 * Reading the records in an agent's shared memory, in order, and handing the chunks back. The agent may change any
 * byte at any time, so each number is read once and checked before it is used. The caller holds the state lock.
 */
#ifndef SERVER_AGENTS_CHUNK_READER_H
#define SERVER_AGENTS_CHUNK_READER_H

#include "proto/shared_memory.h"
#include "server/base/allocate.h"

/* A stretch of one chunk that has not been read. */
struct unread {
    struct chunk *chunk;
    const uint8_t *bytes;
    uint32_t read;
    uint32_t published;
    uint64_t lane;
    uint64_t claim;
    uint32_t tid;
    uint16_t open_type; /* of a reservation that will never be committed, or 0 */
    uint8_t pool;
    bool finished; /* nothing more will come, so it is freed once it is read */
};

/* The unread chunks of one lane, and the stamp of its next record. */
struct lane_cursor {
    struct unread *at;
    struct unread *end;
    uint64_t ticks;
};

struct chunk_reader {
    struct shared_memory memory;
    ARRAY_OF(struct unread) unread;
    ARRAY_OF(struct lane_cursor) lanes;
    size_t taken_bytes;            /* of the chunks for events that the last pass found in use */
    uint32_t *reviewed[POOL_CODE]; /* for each chunk, a sign of its state at the last look for idle ones */
};

struct chunk_visitor {
    /* Takes records from `unread->read` on, while their stamps are not after `until`, and at least one. */
    bool (*take_records)(void *context, struct unread *unread, uint64_t until);
    bool (*count_loss)(void *context, uint32_t type, uint32_t tid, uint64_t count);
    void *context;
};

enum chunk_pass {
    PASS_EMPTY,
    PASS_READ_SOME,
    PASS_CORRUPT, /* or a visitor returned false */
};

/* Checks the memfd, and maps it. Returns NULL, or what is wrong. */
const char *chunk_reader_open(struct chunk_reader *reader, int memfd, const struct pool_shape shapes[POOL_COUNT],
                              bool with_annex);
void chunk_reader_close(struct chunk_reader *reader);

/*
 * Visits the records stamped before `now`, merged by time, and then the losses. If the writers are gone for good,
 * `last`, it visits every record, and counts open reservations as lost.
 */
enum chunk_pass chunk_reader_pass(struct chunk_reader *reader, const struct chunk_visitor *visitor, uint64_t now,
                                  bool last);

/* If idle threads hold too many chunks, marks them and returns true. Idle means since the last call. */
bool chunk_reader_mark_idle(struct chunk_reader *reader);

/* Stamps wrap, in principle, and an agent may write any. */
static inline bool ticks_after(uint64_t ticks, uint64_t other)
{
    return (int64_t)(ticks - other) > 0;
}

#endif

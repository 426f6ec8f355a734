/*
 * A session's records: an append-only chain of blocks, of which the oldest give way. Appending needs the state lock.
 * A reader is a cursor that needs no lock of the caller's, and pins one block at most, so it never holds anything up.
 */
#ifndef SERVER_SESSIONS_LOG_H
#define SERVER_SESSIONS_LOG_H

#include <pthread.h>
#include <semaphore.h>

#include "proto/atomics.h"
#include "server/base/allocate.h"
#include "server/processes/record.h"

/* A log is far larger than the cache, and without this each append would wait for memory. */
#define LOG_PREFETCH_BYTES 1024

struct log_block {
    struct log_block *next;
    uint64_t first_seq;
    uint64_t first_byte; /* the log's `appended` when it began */
    int64_t earliest;    /* of its records' times; the appender's until the block has a successor */
    int64_t latest;
    uint32_t references;
    uint32_t published;
    uint32_t capacity;
    uint32_t rundown_bytes; /* the part of `published` that does not count against `max_bytes` */
    bool evicted;
    ARRAY_OF(struct event_type *) types; /* a reference to each type among its records */
    _Alignas(8) uint8_t bytes[];
};

struct session_log {
    /* The appender's. */
    struct log_block *tail;
    uint64_t tail_serial;
    uint64_t next_seq;
    uint64_t bytes;
    uint64_t rundown_bytes;
    uint64_t most_bytes; /* that it has held when a block was added */
    uint64_t max_bytes;
    bool overwrite;
    uint64_t appended;     /* bytes, ever; any thread may load it */
    uint64_t publications; /* the same; it changes only once readers can see them */

    /* For a reader with a thread of its own: `doorbell` is posted once, when `appended` passes what it stored here. */
    uint64_t ring_after;
    sem_t *doorbell;

    pthread_mutex_t chain_lock; /* on `head`, `first_seq`, and each block's `next` and `evicted` */
    struct log_block *head;
    uint64_t first_seq;
    uint64_t unwanted_before; /* a sole reader sets this to let go of what it has read */
};

/* An appender keeps one for each type, to skip the bookkeeping while the block stays the same. */
struct log_pen {
    struct event_type *type;
    uint64_t block_serial;
};

void session_log_init(struct session_log *log, uint64_t max_bytes, bool overwrite);

/* Drops every record. Readers get a gap. */
void session_log_discard(struct session_log *log);

/* Drops the oldest block, of at least two, and returns its size. */
size_t session_log_give_way(struct session_log *log);

/* Drops the blocks before `unwanted_before`, as adding a block does. */
void session_log_trim(struct session_log *log);
void session_log_destroy(struct session_log *log);

/* Room at the log's end. Write records there with log_room_put, and then publish them. */
struct log_room {
    uint8_t *at;
    const uint8_t *end;
    struct event_type *type;
    uint32_t records;
    bool of_rundown;
    int64_t earliest;
    int64_t latest;
};

/* Finds room for a record of that many bytes, and maybe more. `at` is NULL if the log is full. */
struct log_room session_log_find_room(struct session_log *log, struct log_pen *pen, size_t bytes, bool of_rundown);
void session_log_publish(struct session_log *log, struct log_room room);

/* Has the last block keep the pen's type alive, as finding room does. */
void session_log_hold_type(struct session_log *log, struct log_pen *pen);

static inline bool log_room_fits(const struct log_room *room, size_t bytes)
{
    return bytes <= (size_t)(room->end - room->at);
}

static inline void log_room_put(struct log_room *room, int64_t time, uint32_t tid, const void *payload, uint32_t size)
{
    struct log_record *record = (void *)room->at;
    uint8_t *to = (uint8_t *)(record + 1);
    __builtin_prefetch(room->at + LOG_PREFETCH_BYTES, 1);
    *record = (struct log_record){time, room->type, tid, size, false};
    /* Most payloads are a few words, for which a call costs more than the copy. */
    if (size >= 8 && size <= 16) {
        memcpy(to, payload, 8);
        memcpy(to + size - 8, (const uint8_t *)payload + size - 8, 8);
    } else if (size > 0) {
        memcpy(to, payload, size);
    }
    room->at += log_record_bytes(size, false);
    room->records++;
    room->earliest = MIN(room->earliest, time);
    room->latest = MAX(room->latest, time);
}

/* For the record that was put last, which has `size` bytes of payload. */
static inline void log_room_add_context(struct log_room *room, uint32_t size, const struct record_context *context)
{
    ((struct log_record *)(void *)(room->at - log_record_bytes(size, false)))->has_context = true;
    room->at = put_bytes(room->at, context, sizeof *context);
}

/* All of that, for one record. `header.type` is not used. False if the log is full. */
bool session_log_append(struct session_log *log, struct log_pen *pen, struct log_record header, const void *payload,
                        bool of_rundown);

/* Begin with `seq` set to the first record wanted, and the rest zero. */
struct log_cursor {
    uint64_t seq;
    struct log_block *block;
    uint32_t offset;
    uint64_t seq_at_offset; /* less than `seq` while the cursor waits for a record that is yet to come */
};

/* Whole records from the cursor on, valid until it is used again. The cursor has passed the gap. */
struct log_stretch log_cursor_read(struct log_cursor *cursor, struct session_log *log);
void log_cursor_advance(struct log_cursor *cursor, uint64_t records, size_t bytes);
void log_cursor_close(struct log_cursor *cursor);

/* Moves past whole blocks that have no record from `from` to `to`. Returns whether it moved. */
bool log_cursor_skip(struct log_cursor *cursor, struct session_log *log, int64_t from, int64_t to);

/* Every block that a log had at one moment, kept from giving way. Each is let go when it has been read. */
struct log_pins {
    ARRAY_OF(struct log_block *) blocks;
    size_t next;
};

/* With the state lock. Pins nothing where all pins together would pass LIMIT_PINNED_BYTES or the budget. */
void log_pins_take(struct log_pins *pins, const struct session_log *log);
void log_pins_release(struct log_pins *pins);

/* As log_cursor_read, but from the pinned blocks while they last. */
struct log_stretch log_cursor_read_pinned(struct log_cursor *cursor, struct session_log *log, struct log_pins *pins);

#endif

/*
 * A session's records: an append-only chain of blocks, of which the oldest give way. Appending needs the state lock.
 * A reader is a cursor that needs no lock of the caller's, and pins one block at most, so it never holds anything up.
 */
#ifndef SERVER_SESSIONS_LOG_H
#define SERVER_SESSIONS_LOG_H

#include <pthread.h>

#include "proto/atomics.h"
#include "server/base/allocate.h"
#include "server/processes/event_type.h"

/* A log is far larger than the cache, and without this each append would wait for memory. */
#define LOG_PREFETCH_BYTES 1024

/* Followed by its payload, and padded to 8 bytes. Its `seq` follows from its place. */
struct log_record {
    int64_t time;
    struct event_type *type;
    uint32_t tid;
    uint32_t size;
};

static inline size_t log_record_bytes(size_t payload_size)
{
    return sizeof(struct log_record) + ROUND_UP(payload_size, 8);
}

struct log_block {
    struct log_block *next;
    uint64_t first_seq;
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
    uint64_t max_bytes;
    bool overwrite;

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
void session_log_destroy(struct session_log *log);

/* Room at the log's end. Write records there with log_room_put, and then publish them. */
struct log_room {
    uint8_t *at;
    const uint8_t *end;
    struct event_type *type;
    uint32_t records;
    bool of_rundown;
};

/* Finds room for a record with that much payload, and maybe more. `at` is NULL if the log is full. */
struct log_room session_log_find_room(struct session_log *log, struct log_pen *pen, size_t payload_size,
                                      bool of_rundown);
void session_log_publish(struct session_log *log, struct log_room room);

static inline bool log_room_fits(const struct log_room *room, size_t payload_size)
{
    return log_record_bytes(payload_size) <= (size_t)(room->end - room->at);
}

static inline void log_room_put(struct log_room *room, int64_t time, uint32_t tid, const void *payload, uint32_t size)
{
    struct log_record *record = (void *)room->at;
    uint8_t *to = (uint8_t *)(record + 1);
    __builtin_prefetch(room->at + LOG_PREFETCH_BYTES, 1);
    *record = (struct log_record){time, room->type, tid, size};
    /* Most payloads are a few words, for which a call costs more than the copy. */
    if (size >= 8 && size <= 16) {
        memcpy(to, payload, 8);
        memcpy(to + size - 8, (const uint8_t *)payload + size - 8, 8);
    } else if (size > 0) {
        memcpy(to, payload, size);
    }
    room->at += log_record_bytes(size);
    room->records++;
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

/* Whole records from the cursor on, valid until it is used again. */
struct log_stretch {
    uint64_t gap; /* records before these that are gone; the cursor has passed them */
    const uint8_t *bytes;
    size_t size;
};

struct log_stretch log_cursor_read(struct log_cursor *cursor, struct session_log *log);
void log_cursor_advance(struct log_cursor *cursor, uint64_t records, size_t bytes);
void log_cursor_close(struct log_cursor *cursor);

#endif

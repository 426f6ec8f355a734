/*
 * Reading a session's records, wherever they are kept. Opening and closing are for the loop's thread. In between, a
 * reader is for any one thread at a time, and needs no lock.
 */
#ifndef SERVER_SESSIONS_READER_H
#define SERVER_SESSIONS_READER_H

#include "server/sessions/session.h"

/* All zeros is everything that the session holds now. */
struct reading {
    uint64_t after; /* a seq */
    /* Wall-clock times; 0 is no bound. They only spare work: records outside them may be given all the same. */
    int64_t from;
    int64_t to;
    bool follow; /* else it ends with what has been published when it is opened */
    /* For the loop's thread. Reading a file blocks, unless this is set: then a worker reads, and announces a change. */
    bool never_wait;
};

struct session_reader {
    struct session *session;
    /* `cursor.seq` is that of the next record. A read may move it past records that are not wanted, with no gap. */
    struct log_cursor cursor;
    struct reading reading;
    struct log_pins pins;
    struct recording_cursor *files; /* NULL for a session in memory */
    bool in_files;                  /* the last stretch came from there */
    /* Where a reader that does not follow a running session ends, and the session's counts there. */
    uint64_t end_seq;
    uint64_t events;
    uint64_t lost;
    struct left_out left_out;
};

/* With the state lock. */
void session_reader_open(struct session_reader *reader, struct session *session, const struct reading *reading);
void session_reader_close(struct session_reader *reader);

/* Right after opening it, on a session in memory: all that it holds now is kept, however fast it overwrites. */
void session_reader_pin(struct session_reader *reader);

/* The next records, valid until the reader is used again. With no gap and no bytes, there are none now. */
struct log_stretch session_reader_read(struct session_reader *reader);
void session_reader_advance(struct session_reader *reader, uint64_t records, size_t bytes);

/* How many more records it may give; a stretch may hold more than that. */
static inline uint64_t session_reader_records_left(const struct session_reader *reader)
{
    return reader->end_seq - MIN(reader->cursor.seq, reader->end_seq);
}

#endif

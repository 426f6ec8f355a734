/* Reading a recording's records, a block at a time. Only sessions/reader.c uses it, and its rules for threads hold. */
#ifndef SERVER_RECORDINGS_CURSOR_H
#define SERVER_RECORDINGS_CURSOR_H

#include "server/processes/record.h"
#include "server/recordings/recording.h"

struct recording_cursor;

/* Blocks with no record from `from` to `to` are passed over. With `never_wait`, a worker does the reading. */
struct recording_cursor *recording_cursor_open(struct recording *recording, int64_t from, int64_t to, bool never_wait);
void recording_cursor_close(struct recording_cursor *cursor);

/*
 * The records from `*seq` on, or a gap, or word that they are pending. `*seq` moves past the gap, and past what is not
 * wanted. If it gives nothing, the files hold no more; then `*past_range` says if their last records are after `to`.
 */
struct log_stretch recording_cursor_read(struct recording_cursor *cursor, uint64_t *seq, bool *past_range);
void recording_cursor_advance(struct recording_cursor *cursor, uint64_t records, size_t bytes);

/* Whether the block that it has decoded holds that record. */
bool recording_cursor_holds(const struct recording_cursor *cursor, uint64_t seq);

#endif

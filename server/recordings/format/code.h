/*
 * A process's code map in a file: a journal of ranges with their lifetimes. An entry that comes again does no harm, so
 * each file can begin with all that is loaded, and the journals of several files can be read as one. Any thread.
 */
#ifndef SERVER_RECORDINGS_FORMAT_CODE_H
#define SERVER_RECORDINGS_FORMAT_CODE_H

#include "server/base/buffer.h"
#include "server/symbols/code_map.h"

/* `unloaded` may be STILL_LOADED. Of the range it reads only what never changes. */
void code_journal_write_range(struct buffer *journal, const struct code_range *range, int64_t unloaded);
void code_journal_write_unload(struct buffer *journal, const struct code_range *range);

/* Where the map may be wrong. Of ranges that were unloaded before `horizon` the journal knows nothing. */
void code_journal_write_state(struct buffer *journal, const struct code_map *map, int64_t horizon);

/* All zeros is ready for use. */
struct code_rebuilder {
    ARRAY_OF(struct code_entry *) entries;
    size_t bytes;
    void *heaps; /* a tsearch tree */
    bool has_state;
    bool incomplete; /* the caller sets it too, if a block is missing */
    int64_t horizon;
    struct doubt doubts[MAX_DOUBTS];
    size_t doubt_count;
};

/* Takes the process's blocks in their order. */
void code_rebuilder_add(struct code_rebuilder *rebuilder, const struct buffer *body);

/* Fills an empty map, and frees the rebuilder. */
void code_rebuilder_finish(struct code_rebuilder *rebuilder, struct code_map *map);

#endif

/*
 * A session's files, and where in them each record is. Any thread may use one; `lock` is taken after the state lock,
 * and is never held while the disk is used.
 */
#ifndef SERVER_RECORDINGS_RECORDING_H
#define SERVER_RECORDINGS_RECORDING_H

#include "server/base/error.h"
#include "server/base/mutex.h"
#include "server/recordings/format/block.h"
#include "server/recordings/format/definitions.h"

struct block_place {
    uint64_t offset;
    struct block_head head;
};

typedef ARRAY_OF(struct block_place) block_list;

/* One file. While it is being written, its lists and `bytes` need the recording's lock. */
struct segment {
    uint32_t references;
    char *path;
    uint64_t bytes;
    struct definitions definitions;
    block_list records; /* by seq */
    block_list code;
    int64_t earliest;
    int64_t latest;
    bool removed;

    /* Stacks take much memory, so they are read when the first record is. */
    pthread_mutex_t stacks_lock;
    block_list unread_stacks;
};

/* A part of a file that was skipped. */
struct damage {
    char *file; /* its name */
    uint64_t offset;
    uint64_t bytes;
    const char *reason;
};

struct recording {
    uint32_t references;
    pthread_mutex_t lock;
    ARRAY_OF(struct segment *) segments; /* by seq */
    uint64_t bytes;
    size_t block_count;
    ARRAY_OF(struct damage) damage; /* the first LIMIT_LISTED_DAMAGE */
    size_t stack_bytes;

    /* These do not change once it is loaded. */
    bool is_folder;
    bool cut_short;
    struct buffer summary; /* the last session block */
};

struct recording *recording_create(void);
struct recording *recording_hold(struct recording *recording);
void recording_release(struct recording *recording);

/* The recording holds the new segment. */
struct segment *recording_add_segment(struct recording *recording, const char *path);

/* Takes it off the list, and gives the caller the reference. It takes the state lock, which session_types relies on. */
struct segment *recording_take_oldest(struct recording *recording);

struct segment *segment_hold(struct segment *segment);
void segment_release(struct segment *segment);

/* With the lock. Lists a block of records, stacks or code. False if its records do not follow those before. */
bool recording_add_block(struct recording *recording, struct segment *segment, const struct block_place *place);

/* With the lock. NULL if there is none. */
const struct records_label *recording_last_label(const struct recording *recording);

/* `reason` is static text. Noting the same place again changes nothing. */
void recording_note_damage(struct recording *recording, const struct segment *segment, uint64_t offset, uint64_t bytes,
                           const char *reason);
bool recording_is_damaged(struct recording *recording);

/* The process with that number in the segment, or NULL. It lives as long as the segment. */
struct origin *recording_origin(struct recording *recording, const struct segment *segment, uint64_t number);

/* ---- Reading blocks, which waits for the disk ---- */

/* Begin with all zeros. It keeps the last file open. */
struct block_fetcher {
    struct segment *segment;
    int fd;
    struct buffer stored;
    struct buffer body;
    ZSTD_DCtx *decompressor;
};

/* Fills `body`. Else it notes the damage, unless the file was deleted on purpose. */
bool block_fetch(struct block_fetcher *fetcher, struct recording *recording, struct segment *segment,
                 const struct block_place *place);
void block_fetcher_close(struct block_fetcher *fetcher);

/* Replaces what `bytes` held, with less than `size` if the file ends. False, with `errno`, on an error. */
bool file_read_at(int fd, uint64_t offset, size_t size, struct buffer *bytes);

#endif

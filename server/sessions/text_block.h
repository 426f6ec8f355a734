/* Blocks of lines for streams, and the cache through which readers of one session share them. For the loop's thread. */
#ifndef SERVER_SESSIONS_TEXT_BLOCK_H
#define SERVER_SESSIONS_TEXT_BLOCK_H

#include <sys/queue.h>

#include "server/base/buffer.h"

/* A transport may write its own framing into this many bytes before the lines, for as long as one call takes. */
#define TEXT_HEADROOM 16

struct session;

struct text_block {
    size_t references;
    struct buffer text; /* the headroom, then the lines */
    const struct session *session;
    uint64_t first_seq;
    uint64_t records;
    size_t log_bytes;
    size_t takers;
    bool all_have_it; /* as many readers have taken it as its session has */
    LIST_ENTRY(text_block) in_bucket;
    TAILQ_ENTRY(text_block) by_use;
};

static inline char *text_block_lines(const struct text_block *block)
{
    return block->text.bytes + TEXT_HEADROOM;
}

static inline size_t text_block_size(const struct text_block *block)
{
    return block->text.length - TEXT_HEADROOM;
}

struct text_block *text_block_create(size_t expected_bytes);

/* NULL is ignored. */
void text_block_release(struct text_block *block);

/* A reference to a block that begins there and is no longer than that, or NULL. */
struct text_block *text_cache_find(const struct session *session, uint64_t first_seq, uint64_t max_records,
                                   size_t max_log_bytes, size_t readers);

/* The blocks that all readers have give way first, and then those that have gone unused the longest. */
void text_cache_keep(struct text_block *block);
void text_cache_drop(const struct session *session);

/* A reader's own. It begins as all zeros. */
struct text_patience {
    uint64_t hits_seen;
    unsigned waits;
    unsigned quiet_waits;
};

/*
 * Whether a reader should let the loop turn before it encodes more, because it is far ahead of others that
 * are catching up. It says so only a few times in a row, and not for readers that stand still.
 */
bool text_cache_asks_to_wait(struct text_patience *patience);

#endif

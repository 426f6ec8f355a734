#include "server/sessions/text_block.h"

#include "server/base/allocate.h"
#include "server/base/memory.h"

#define CACHE_BYTES (16 * MIB)

/* Writing text into memory that was used a moment ago costs half as much, so readers are kept this close if they can
 * be. */
#define WARM_BYTES (CACHE_BYTES / 8)

#define BUCKET_BITS 10

/* A transport asks up to this often in one turn of the loop, so fewer quiet waits say nothing of other readers. */
#define QUIET_WAITS 4
#define MOST_WAITS 32

static LIST_HEAD(bucket, text_block) buckets[1 << BUCKET_BITS];
static TAILQ_HEAD(, text_block) stalest_first = TAILQ_HEAD_INITIALIZER(stalest_first);
static size_t cached_bytes;
static uint64_t hits;

struct text_block *text_block_create(size_t expected_bytes)
{
    struct text_block *block = allocate_zeroed(sizeof *block);
    block->references = 1;
    memset(buffer_reserve(&block->text, TEXT_HEADROOM + expected_bytes), 0, TEXT_HEADROOM);
    block->text.length = TEXT_HEADROOM;
    return block;
}

void text_block_release(struct text_block *block)
{
    if (block && --block->references == 0) {
        buffer_free(&block->text);
        free(block);
    }
}

static struct bucket *bucket_of(const struct session *session, uint64_t first_seq)
{
    return &buckets[((uintptr_t)session + first_seq) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];
}

struct text_block *text_cache_find(const struct session *session, uint64_t first_seq, uint64_t max_records,
                                   size_t max_log_bytes, size_t readers)
{
    struct text_block *block;
    LIST_FOREACH (block, bucket_of(session, first_seq), in_bucket) {
        if (block->session != session || block->first_seq != first_seq || block->records > max_records ||
            block->log_bytes > max_log_bytes)
            continue;
        TAILQ_REMOVE(&stalest_first, block, by_use);
        block->all_have_it = ++block->takers >= readers;
        if (block->all_have_it)
            TAILQ_INSERT_HEAD(&stalest_first, block, by_use);
        else
            TAILQ_INSERT_TAIL(&stalest_first, block, by_use);
        hits++;
        block->references++;
        return block;
    }
    return NULL;
}

/* Returns the next. */
static struct text_block *evict(struct text_block *block)
{
    struct text_block *next = TAILQ_NEXT(block, by_use);
    LIST_REMOVE(block, in_bucket);
    TAILQ_REMOVE(&stalest_first, block, by_use);
    cached_bytes -= block->text.capacity;
    text_block_release(block);
    return next;
}

/* What all readers have is kept only for newcomers. */
static bool must_go(const struct text_block *block, size_t most)
{
    return cached_bytes > (block->all_have_it ? MIN(WARM_BYTES / 2, most) : most);
}

void text_cache_keep(struct text_block *block)
{
    size_t most = memory_may_grow(cached_bytes) ? memory_share(CACHE_BYTES) : cached_bytes;
    cached_bytes += block->text.capacity;
    for (struct text_block *stalest = TAILQ_FIRST(&stalest_first); stalest && must_go(stalest, most);)
        stalest = evict(stalest);
    block->references++;
    block->takers = 1;
    LIST_INSERT_HEAD(bucket_of(block->session, block->first_seq), block, in_bucket);
    TAILQ_INSERT_TAIL(&stalest_first, block, by_use);
}

void text_cache_drop(const struct session *session)
{
    for (struct text_block *block = TAILQ_FIRST(&stalest_first); block;)
        block = block->session == session ? evict(block) : TAILQ_NEXT(block, by_use);
}

bool text_cache_asks_to_wait(struct text_patience *patience)
{
    const struct text_block *stalest = TAILQ_FIRST(&stalest_first);
    patience->quiet_waits = hits == patience->hits_seen ? MIN(patience->quiet_waits + 1, QUIET_WAITS) : 0;
    patience->hits_seen = hits;
    bool waits = stalest && !stalest->all_have_it && cached_bytes > WARM_BYTES && patience->quiet_waits < QUIET_WAITS &&
                 patience->waits < MOST_WAITS;
    patience->waits = waits ? patience->waits + 1 : 0;
    return waits;
}

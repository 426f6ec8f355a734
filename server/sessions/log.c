#include "server/sessions/log.h"

#include <sys/mman.h>
#include <unistd.h>

#include "server/base/limits.h"
#include "server/sessions/log_budget.h"

#define MAX_BLOCK_BYTES (256 * KIB)

/* Blocks grow with the log, since memory that is not yet touched is hidden from the budget. */
#define FIRST_BLOCK_BYTES (16 * KIB)

/* Giving way takes a whole block, so a log has at least this many. */
#define LEAST_BLOCKS 8

void session_log_init(struct session_log *log, uint64_t max_bytes, bool overwrite)
{
    *log = (struct session_log){
        .tail_serial = 1, .next_seq = 1, .first_seq = 1, .max_bytes = max_bytes, .overwrite = overwrite};
    log->ring_after = UINT64_MAX;
    pthread_mutex_init(&log->chain_lock, NULL);
}

static void release_block(struct log_block *block)
{
    if (!block || fetch_sub(&block->references, 1) > 1)
        return;
    for (size_t i = 0; i < block->types.count; i++)
        event_type_release(block->types.items[i]);
    free(block->types.items);
    free(block);
}

static void evict_head(struct session_log *log)
{
    struct log_block *block = log->head;
    pthread_mutex_lock(&log->chain_lock);
    block->evicted = true;
    log->head = block->next;
    log->first_seq = block->next ? block->next->first_seq : log->next_seq;
    pthread_mutex_unlock(&log->chain_lock);

    log->bytes -= block->published - block->rundown_bytes;
    log->rundown_bytes -= block->rundown_bytes;
    if (block == log->tail)
        log->tail = NULL;
    release_block(block);
}

void session_log_discard(struct session_log *log)
{
    while (log->head)
        evict_head(log);
}

void session_log_destroy(struct session_log *log)
{
    session_log_discard(log);
    pthread_mutex_destroy(&log->chain_lock);
}

void session_log_trim(struct session_log *log)
{
    while (log->head && log->head->next && log->head->next->first_seq <= load_relaxed(&log->unwanted_before))
        evict_head(log);
}

size_t session_log_give_way(struct session_log *log)
{
    size_t bytes = log->head->capacity;
    evict_head(log);
    return bytes;
}

/* A log that grows gets fresh pages, and one call for them all costs far less than a fault for each. */
static void fault_in(const uint8_t *bytes, size_t size)
{
#ifdef MADV_POPULATE_WRITE
    size_t into_page = (uintptr_t)bytes % (size_t)getpagesize();
    madvise((void *)(bytes - into_page), size + into_page, MADV_POPULATE_WRITE);
#else
    (void)bytes, (void)size;
#endif
}

/* False if the memory budget has none for it. */
static bool add_block(struct session_log *log, size_t least_bytes, bool of_rundown)
{
    session_log_trim(log);
    size_t usual = MIN(log->max_bytes / LEAST_BLOCKS, MAX_BLOCK_BYTES);
    size_t capacity = MAX(MIN(usual, MAX(log->appended, FIRST_BLOCK_BYTES)), least_bytes);
    if (!memory_has_room(MEMORY_HISTORY, capacity) && !log_budget_make_room(log, capacity, of_rundown))
        return false;
    struct log_block *block = allocate(sizeof *block + capacity);
    if (capacity >= MAX_BLOCK_BYTES && log->bytes > log->most_bytes)
        fault_in(block->bytes, capacity);
    log->most_bytes = MAX(log->most_bytes, log->bytes);
    *block = (struct log_block){
        .first_seq = log->next_seq,
        .first_byte = log->appended,
        .earliest = INT64_MAX,
        .latest = INT64_MIN,
        .references = 1,
        .capacity = (uint32_t)capacity,
    };

    pthread_mutex_lock(&log->chain_lock);
    *(log->tail ? &log->tail->next : &log->head) = block;
    pthread_mutex_unlock(&log->chain_lock);
    log->tail = block;
    log->tail_serial++;
    return true;
}

void session_log_hold_type(struct session_log *log, struct log_pen *pen)
{
    if (pen->block_serial == log->tail_serial)
        return;
    pen->block_serial = log->tail_serial;
    event_type_hold(pen->type);
    ARRAY_APPEND(&log->tail->types, pen->type);
}

struct log_room session_log_find_room(struct session_log *log, struct log_pen *pen, size_t bytes, bool of_rundown)
{
    uint64_t limit = of_rundown ? LIMIT_SESSION_RUNDOWN_BYTES : log->max_bytes;
    const uint64_t *held = of_rundown ? &log->rundown_bytes : &log->bytes;
    if (*held + bytes > limit && (of_rundown || !log->overwrite))
        return (struct log_room){0};
    /* A record that is larger than the whole log ends up alone in it. */
    while (*held > 0 && *held + bytes > limit)
        evict_head(log);
    if ((!log->tail || log->tail->published + bytes > log->tail->capacity) && !add_block(log, bytes, of_rundown))
        return (struct log_room){0};

    struct log_block *tail = log->tail;
    session_log_hold_type(log, pen);
    uint8_t *at = tail->bytes + tail->published;
    size_t room = MIN(tail->capacity - tail->published, MAX(limit - *held, bytes));
    return (struct log_room){at, at + room, pen->type, 0, of_rundown, tail->earliest, tail->latest};
}

void session_log_publish(struct session_log *log, struct log_room room)
{
    struct log_block *tail = log->tail;
    uint32_t end = (uint32_t)(room.at - tail->bytes), bytes = end - tail->published;
    *(room.of_rundown ? &log->rundown_bytes : &log->bytes) += bytes;
    tail->rundown_bytes += room.of_rundown ? bytes : 0;
    log->next_seq += room.records;
    tail->earliest = room.earliest;
    tail->latest = room.latest;
    store_relaxed(&log->appended, log->appended + bytes);
    /* Pairs with the acquire in bytes_ready. */
    store_release(&tail->published, end);
    store_release(&log->publications, log->publications + 1);
    if (unlikely(log->appended > load_relaxed(&log->ring_after))) {
        store_relaxed(&log->ring_after, UINT64_MAX);
        sem_post(log->doorbell);
    }
}

bool session_log_append(struct session_log *log, struct log_pen *pen, struct log_record header, const void *payload,
                        bool of_rundown)
{
    struct log_room room = session_log_find_room(log, pen, log_record_bytes(header.size, false), of_rundown);
    if (!room.at)
        return false;
    log_room_put(&room, header.time, header.tid, payload, header.size);
    session_log_publish(log, room);
    return true;
}

/* Moves on from a block that has no more to give. Returns the gap. */
static uint64_t seek(struct log_cursor *cursor, struct session_log *log)
{
    struct log_block *old = cursor->block;
    uint64_t gap = 0;
    pthread_mutex_lock(&log->chain_lock);
    /* Under the lock, a block that has a successor or is evicted has published all that it ever will. */
    bool finished = !old || ((old->next || old->evicted) && cursor->offset == load_acquire(&old->published));
    if (finished) {
        struct log_block *block = old && !old->evicted ? old->next : log->head;
        while (block && block->next && block->next->first_seq <= cursor->seq)
            block = block->next;
        if (block)
            fetch_add(&block->references, 1);
        gap = MAX(log->first_seq, cursor->seq) - cursor->seq;
        *cursor = (struct log_cursor){cursor->seq + gap, block, 0, block ? block->first_seq : 0};
    }
    pthread_mutex_unlock(&log->chain_lock);
    if (finished)
        release_block(old);
    return gap;
}

static size_t bytes_ready(struct log_cursor *cursor)
{
    if (!cursor->block)
        return 0;
    uint32_t published = load_acquire(&cursor->block->published);
    for (; cursor->seq_at_offset < cursor->seq && cursor->offset < published; cursor->seq_at_offset++) {
        const struct log_record *record = (const void *)(cursor->block->bytes + cursor->offset);
        cursor->offset += (uint32_t)log_record_length(record);
    }
    return published - cursor->offset;
}

struct log_stretch log_cursor_read(struct log_cursor *cursor, struct session_log *log)
{
    struct log_stretch stretch = {.size = bytes_ready(cursor)};
    if (stretch.size == 0) {
        stretch.gap = seek(cursor, log);
        stretch.size = bytes_ready(cursor);
    }
    stretch.bytes = stretch.size ? cursor->block->bytes + cursor->offset : NULL;
    return stretch;
}

void log_cursor_advance(struct log_cursor *cursor, uint64_t records, size_t bytes)
{
    cursor->seq += records;
    cursor->seq_at_offset += records;
    cursor->offset += (uint32_t)bytes;
}

void log_cursor_close(struct log_cursor *cursor)
{
    release_block(cursor->block);
    cursor->block = NULL;
}

bool log_cursor_skip(struct log_cursor *cursor, struct session_log *log, int64_t from, int64_t to)
{
    struct log_block *old = cursor->block, *block = old;
    pthread_mutex_lock(&log->chain_lock);
    while (block && !block->evicted && block->next && (block->latest < from || block->earliest > to))
        block = block->next;
    if (block != old) {
        fetch_add(&block->references, 1);
        *cursor = (struct log_cursor){MAX(cursor->seq, block->first_seq), block, 0, block->first_seq};
    }
    pthread_mutex_unlock(&log->chain_lock);
    if (block != old)
        release_block(old);
    return block != old;
}

static uint64_t pinned_bytes;

void log_pins_take(struct log_pins *pins, const struct session_log *log)
{
    *pins = (struct log_pins){0};
    /* While they are pinned, the log may take as much again. */
    size_t pinned = load_relaxed(&pinned_bytes) + log->bytes + log->rundown_bytes;
    if (pinned > LIMIT_PINNED_BYTES || !memory_has_room(MEMORY_REPLIES, pinned))
        return;
    for (struct log_block *block = log->head; block; block = block->next) {
        fetch_add(&block->references, 1);
        fetch_add(&pinned_bytes, block->capacity);
        ARRAY_APPEND(&pins->blocks, block);
    }
}

/* The caller gets its reference. */
static struct log_block *take_next_pin(struct log_pins *pins)
{
    struct log_block *block = pins->blocks.items[pins->next++];
    fetch_sub(&pinned_bytes, block->capacity);
    return block;
}

void log_pins_release(struct log_pins *pins)
{
    while (pins->next < pins->blocks.count)
        release_block(take_next_pin(pins));
    free(pins->blocks.items);
    *pins = (struct log_pins){0};
}

struct log_stretch log_cursor_read_pinned(struct log_cursor *cursor, struct session_log *log, struct log_pins *pins)
{
    while (pins->next < pins->blocks.count && bytes_ready(cursor) == 0) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): each pin is a reference of its own */
        release_block(cursor->block);
        struct log_block *block = take_next_pin(pins);
        uint64_t gap = MAX(block->first_seq, cursor->seq) - cursor->seq;
        *cursor = (struct log_cursor){cursor->seq + gap, block, 0, block->first_seq};
        if (gap > 0)
            return (struct log_stretch){.gap = gap};
    }
    return log_cursor_read(cursor, log);
}

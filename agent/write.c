/* The write path. All of it is safe in a signal handler. */
#include "agent/clock.h"
#include "agent/enable_word.h"
#include "agent/losses.h"
#include "agent/memory.h"
#include "agent/ringside.h"
#include "agent/writers.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define OUT_OF_LINE __attribute__((noinline))
#define HOT_ENTRY __attribute__((aligned(CACHE_LINE)))

struct open_write {
    struct lane *lane; /* NULL: the event is disabled or dropped */
    union {
        void *payload;
        int error;
    };
};

/* One more than the value of `frees` when a wait last timed out; until that changes, waiting is no use. */
static uint64_t gave_up_at;

static bool wait_for_room(struct lane *lane, const struct room_request *request, const struct ringside_event *event)
{
    int64_t start = time_now(CLOCK_MONOTONIC);
    for (;;) {
        struct shared_memory *memory = memory_current();
        if (!memory)
            return false;
        struct shared_header *header = memory->header;
        uint32_t frees = load_ordered(&header->frees);
        if (lane_make_room(lane, request))
            return true;
        /* Read each time round, so that a writer is let go when the session or the server is. */
        int64_t patience = enable_word_wait_ms(load_ordered(&event->private_enabled)) * MILLISECOND;
        int64_t left = start + patience - time_now(CLOCK_MONOTONIC);
        if (patience == 0 || load_relaxed(&gave_up_at) == (uint64_t)frees + 1)
            return false;
        if (left <= 0) {
            store_relaxed(&gave_up_at, (uint64_t)frees + 1);
            return false;
        }
        fetch_add(&header->waiters, 1);
        connection_ring_doorbell(header);
        futex_wait(&header->frees, frees, left);
        fetch_sub(&header->waiters, 1);
    }
}

/* A signal handler that comes between the test and the store leaves the lane as it found it. */
static ALWAYS_INLINE bool enter(struct lane *lane)
{
    if (unlikely(load_relaxed(&lane->busy)))
        return false;
    store_relaxed(&lane->busy, 1);
    compiler_fence();
    return true;
}

static ALWAYS_INLINE void leave(struct lane *lane)
{
    store_release(&lane->busy, 0);
}

static ALWAYS_INLINE struct open_write open_record(struct lane *lane, uint32_t word, size_t size, uint64_t ticks)
{
    struct record *record = lane_append(lane, enable_word_type(word), size);
    record->ticks = ticks;
    return (struct open_write){lane, {record + 1}};
}

static struct lane *enter_any_lane(const struct ringside_event *event, uint32_t word, size_t bytes)
{
    struct writer *writer = writer_for_thread();
    for (uint32_t depth = 0; writer && depth < MAX_DEPTH; depth++) {
        struct lane *lane = &writer->lanes[depth];
        if (!enter(lane))
            continue;
        if (lane_fits(lane, bytes))
            return lane;
        struct room_request request = {.bytes = bytes, .tid = writer_thread_id(), .depth = depth};
        bool may_wait = depth == 0 && enable_word_wait_ms(word) > 0;
        if (may_wait ? wait_for_room(lane, &request, event) : lane_make_room(lane, &request))
            return lane;
        leave(lane);
        break;
    }
    return NULL;
}

static OUT_OF_LINE struct open_write begin_slowly(const struct ringside_event *event, size_t size)
{
    uint32_t word = load_relaxed(&event->private_enabled);
    if (!word || !writers_usable())
        return (struct open_write){.error = 0};
    PRESERVE_ERRNO;
    struct lane *lane = size <= RINGSIDE_MAX_PAYLOAD ? enter_any_lane(event, word, record_bytes(size)) : NULL;
    if (lane)
        return open_record(lane, word, size, clock_ticks());
    losses_count(writer_thread_id(), enable_word_type(word));
    return (struct open_write){.error = size <= RINGSIDE_MAX_PAYLOAD ? -ENOBUFS : -EMSGSIZE};
}

/* The thread's outermost lane, entered, if it has `bytes` of room. */
static ALWAYS_INLINE struct lane *enter_fast_lane(uint32_t word, size_t bytes)
{
    struct writer *writer = load_relaxed(&fast_writer);
    if (unlikely(!word || !writer || !enter(&writer->lanes[0])))
        return NULL;
    struct lane *lane = &writer->lanes[0];
    if (likely(lane_fits(lane, bytes)))
        return lane;
    leave(lane);
    return NULL;
}

static ALWAYS_INLINE struct open_write begin(const struct ringside_event *event, size_t size)
{
    uint32_t word = load_relaxed(&event->private_enabled);
    struct lane *lane = size <= RINGSIDE_MAX_PAYLOAD ? enter_fast_lane(word, record_bytes(size)) : NULL;
    if (unlikely(!lane))
        return begin_slowly(event, size);
    return open_record(lane, word, size, processor_counter());
}

static ALWAYS_INLINE void finish(struct lane *lane)
{
    struct chunk *chunk = lane->chunk;
    /* NULL in the child, if a signal handler forked in the middle of this write. */
    if (likely(chunk))
        lane_publish(lane, chunk, lane->header, lane->used);
}

static int refuse(const struct ringside_event *event)
{
    uint32_t word = event ? load_relaxed(&event->private_enabled) : 0;
    if (word && writers_usable()) {
        PRESERVE_ERRNO;
        losses_count(writer_thread_id(), enable_word_type(word));
    }
    return word || !event ? -EINVAL : 0;
}

int ringside_write(struct ringside_event *event, const void *payload, size_t size)
{
    if (unlikely(!event || (!payload && size > 0)))
        return refuse(event);
    struct open_write write = begin(event, size);
    if (!write.lane)
        return write.error;
    if (size > 0)
        memcpy(write.payload, payload, size);
    finish(write.lane);
    return 0;
}

int ringside_write_gather(struct ringside_event *event, const struct iovec *parts, size_t count)
{
    if (unlikely(!event || (!parts && count > 0)))
        return refuse(event);
    if (!load_relaxed(&event->private_enabled))
        return 0;
    size_t size = 0;
    for (size_t i = 0; i < count && size <= RINGSIDE_MAX_PAYLOAD; i++) {
        if (unlikely(!parts[i].iov_base && parts[i].iov_len > 0))
            return refuse(event);
        size += MIN(parts[i].iov_len, RINGSIDE_MAX_PAYLOAD + 1);
    }
    struct open_write write = begin(event, size);
    if (!write.lane)
        return write.error;
    uint8_t *at = write.payload;
    for (size_t i = 0; i < count; at += parts[i++].iov_len)
        if (parts[i].iov_len > 0)
            memcpy(at, parts[i].iov_base, parts[i].iov_len);
    finish(write.lane);
    return 0;
}

static OUT_OF_LINE void write_words_slowly(struct ringside_event *event, uint64_t first, size_t size, uint64_t second,
                                           uint64_t third, uint64_t fourth)
{
    struct open_write write = begin_slowly(event, size);
    if (!write.lane)
        return;
    const uint64_t words[] = {first, second, third, fourth};
    for (size_t i = 0; i < COUNT_OF(words) && 8 * i < size; i++)
        ((uint64_t *)write.payload)[i] = words[i];
    finish(write.lane);
}

/* With room for `count` words there is no need to see how many the payload has: the next record overwrites the rest. */
static ALWAYS_INLINE void write_words(struct ringside_event *event, size_t size, const uint64_t words[4], size_t count)
{
    uint32_t word = load_relaxed(&event->private_enabled);
    struct lane *lane = enter_fast_lane(word, record_bytes(8 * count));
    if (unlikely(!lane)) {
        write_words_slowly(event, words[0], size, words[1], words[2], words[3]);
        return;
    }
    uint64_t ticks = processor_counter();
    struct record *record = lane_append(lane, enable_word_type(word), size);
    for (size_t i = 0; i < count; i++)
        store_relaxed((uint64_t *)(record + 1) + i, words[i]); /* keeps them out of vector registers */
    record->ticks = ticks;
    finish(lane);
}

HOT_ENTRY void ringside_private_write_16(struct ringside_event *event, uint64_t first, size_t size, uint64_t second)
{
    write_words(event, size, (const uint64_t[4]){first, second}, 2);
}

HOT_ENTRY void ringside_private_write_32(struct ringside_event *event, uint64_t first, size_t size, uint64_t second,
                                         uint64_t third, uint64_t fourth)
{
    write_words(event, size, (const uint64_t[4]){first, second, third, fourth}, 4);
}

static uint32_t offset_of_reservation(const struct lane *lane)
{
    return (uint32_t)((uint8_t *)lane->reservation - sizeof(struct record) - lane->bytes);
}

void *ringside_reserve(struct ringside_event *event, size_t size)
{
    if (unlikely(!event))
        return NULL;
    struct open_write write = begin(event, size);
    if (!write.lane)
        return NULL;
    write.lane->reservation = write.payload;
    /* If the thread dies before it commits, the server finds this and counts the event as lost. */
    uint16_t type;
    memcpy(&type, &((const struct record *)write.payload)[-1].type, sizeof type);
    store_release(&write.lane->chunk->progress,
                  (uint64_t)type << PROGRESS_OPEN_SHIFT | offset_of_reservation(write.lane));
    return write.payload;
}

static ALWAYS_INLINE struct lane *lane_of_reservation(const void *payload)
{
    struct writer *writer = load_relaxed(&fast_writer);
    if (unlikely(!writer))
        writer = writer_existing();
    for (int depth = 0; writer && payload && depth < MAX_DEPTH; depth++)
        if (likely(writer->lanes[depth].reservation == payload))
            return &writer->lanes[depth];
    return NULL;
}

void ringside_commit(void *payload)
{
    struct lane *lane = lane_of_reservation(payload);
    if (unlikely(!lane))
        return;
    lane->reservation = NULL;
    finish(lane);
}

void ringside_cancel(void *payload)
{
    struct lane *lane = lane_of_reservation(payload);
    if (!lane)
        return;
    lane->used = offset_of_reservation(lane);
    lane->reservation = NULL;
    finish(lane);
}

int ringside_event_enabled(const struct ringside_event *event)
{
    return event && load_relaxed(&event->private_enabled) != 0;
}

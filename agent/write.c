/*
 * The calls that write events. Each has a fast path for a plain event from a thread with no context and with room in
 * its chunk, and leaves all else to emit.c. All of it is safe in a signal handler.
 */
#include "agent/emit.h"

#define HOT_ENTRY __attribute__((aligned(CACHE_LINE)))

/* The thread's outermost lane, entered, if the fast path will do. */
static ALWAYS_INLINE struct lane *enter_fast_lane(uint32_t word, size_t size)
{
    if (unlikely(!enable_word_is_plain(word) || size > RINGSIDE_MAX_PAYLOAD))
        return NULL;
    return writer_enter_with_room(load_relaxed(&fast_writer), record_bytes(size));
}

static ALWAYS_INLINE uint64_t stamp(struct lane *lane, uint32_t word)
{
    return unlikely(word & ENABLE_COARSE) ? lane_stamp_coarsely(lane) : lane_stamp(lane);
}

/* Room for the payload in `*lane`, or NULL if the fast path will not do. */
static ALWAYS_INLINE void *open_fast(const struct ringside_event *event, size_t size, struct lane **lane)
{
    uint32_t word = load_relaxed(&event->private_enabled);
    *lane = enter_fast_lane(word, size);
    if (unlikely(!*lane))
        return NULL;
    uint64_t ticks = stamp(*lane, word);
    struct record *record = lane_append(*lane, enable_word_type(word), size);
    record->ticks = ticks;
    return record + 1;
}

static OUT_OF_LINE int write_slowly(struct ringside_event *event, const void *payload, size_t size)
{
    struct emission emission;
    if (!emission_prepare(&emission, event))
        return 0;
    return emission.word & ENABLE_ROLE ? emit_refuse(event) : emit(&emission, payload, size);
}

int ringside_write(struct ringside_event *event, const void *payload, size_t size)
{
    if (unlikely(!event || (!payload && size > 0)))
        return emit_refuse(event);
    struct lane *lane;
    void *room = open_fast(event, size, &lane);
    if (unlikely(!room))
        return write_slowly(event, payload, size);
    if (size > 0)
        memcpy(room, payload, size);
    lane_finish(lane);
    return 0;
}

static OUT_OF_LINE int gather_slowly(struct ringside_event *event, const struct iovec *parts, size_t count, size_t size)
{
    struct emission emission;
    if (!emission_prepare(&emission, event))
        return 0;
    return emission.word & ENABLE_ROLE ? emit_refuse(event) : emit_gathered(&emission, parts, count, size);
}

int ringside_write_gather(struct ringside_event *event, const struct iovec *parts, size_t count)
{
    if (unlikely(!event || (!parts && count > 0)))
        return emit_refuse(event);
    if (!load_relaxed(&event->private_enabled))
        return 0;
    size_t size = 0;
    for (size_t i = 0; i < count && size <= RINGSIDE_MAX_PAYLOAD; i++) {
        if (unlikely(!parts[i].iov_base && parts[i].iov_len > 0))
            return emit_refuse(event);
        size += MIN(parts[i].iov_len, RINGSIDE_MAX_PAYLOAD + 1);
    }
    struct lane *lane;
    void *room = open_fast(event, size, &lane);
    if (unlikely(!room))
        return gather_slowly(event, parts, count, size);
    gather_into(room, parts, count);
    lane_finish(lane);
    return 0;
}

static OUT_OF_LINE void write_words_slowly(struct ringside_event *event, uint64_t first, size_t size, uint64_t second,
                                           uint64_t third, uint64_t fourth)
{
    write_slowly(event, (const uint64_t[]){first, second, third, fourth}, size);
}

static OUT_OF_LINE void write_two_words_slowly(struct ringside_event *event, uint64_t first, size_t size,
                                               uint64_t second)
{
    write_slowly(event, (const uint64_t[]){first, second}, size);
}

/* With room for `count` words there is no need to see how many the payload has: the next record overwrites the rest. */
static ALWAYS_INLINE void write_words(struct ringside_event *event, size_t size, const uint64_t words[4], size_t count)
{
    uint32_t word = load_relaxed(&event->private_enabled);
    struct lane *lane = enter_fast_lane(word, 8 * count);
    if (unlikely(!lane)) {
        if (count == 2)
            write_two_words_slowly(event, words[0], size, words[1]);
        else
            write_words_slowly(event, words[0], size, words[1], words[2], words[3]);
        return;
    }
    struct record *record = lane_append(lane, enable_word_type(word), size);
    for (size_t i = 0; i < count; i++)
        store_relaxed((uint64_t *)(record + 1) + i, words[i]); /* keeps them out of vector registers */
    /* Last, when the arguments no longer need registers. Each clock has its own ending, so neither jumps back. */
    if (likely(!(word & ENABLE_COARSE))) {
        record->ticks = lane_stamp(lane);
        lane_finish(lane);
    } else {
        record->ticks = lane_stamp_coarsely(lane);
        lane_finish(lane);
    }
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

static OUT_OF_LINE void *reserve_slowly(struct ringside_event *event, size_t size)
{
    struct emission emission;
    if (!emission_prepare(&emission, event))
        return NULL;
    if (!(emission.word & ENABLE_ROLE))
        return emit_reserve(&emission, size);
    emit_refuse(event);
    return NULL;
}

void *ringside_reserve(struct ringside_event *event, size_t size)
{
    if (unlikely(!event))
        return NULL;
    uint32_t word = load_relaxed(&event->private_enabled);
    struct lane *lane = enter_fast_lane(word, size);
    if (unlikely(!lane))
        return reserve_slowly(event, size);
    struct record *record = lane_append(lane, enable_word_type(word), size);
    lane_hold_open(lane, record + 1, enable_word_type(word));
    record->ticks = stamp(lane, word);
    return record + 1;
}

static struct lane *lane_of_reservation(const void *payload)
{
    struct writer *writer = writer_existing();
    for (int depth = 0; writer && payload && depth < MAX_DEPTH; depth++)
        if (writer->lanes[depth].reservation == payload)
            return &writer->lanes[depth];
    return NULL;
}

static ALWAYS_INLINE void close_reservation(struct lane *lane)
{
    lane->reservation = NULL;
    lane_finish(lane);
}

static OUT_OF_LINE void commit_slowly(void *payload)
{
    struct lane *lane = lane_of_reservation(payload);
    if (lane)
        close_reservation(lane);
    else
        emit_finish_staged(payload, true);
}

void ringside_commit(void *payload)
{
    struct writer *writer = load_relaxed(&counting_writer);
    if (likely(writer && payload && writer->lanes[0].reservation == payload))
        close_reservation(&writer->lanes[0]);
    else
        commit_slowly(payload);
}

void ringside_cancel(void *payload)
{
    struct lane *lane = lane_of_reservation(payload);
    if (!lane) {
        emit_finish_staged(payload, false);
        return;
    }
    lane->used = lane_reservation_offset(lane);
    close_reservation(lane);
}

int ringside_event_enabled(const struct ringside_event *event)
{
    return event && load_relaxed(&event->private_enabled) != 0;
}

#include "server/recordings/cursor.h"

#include "server/base/limits.h"
#include "server/base/loop.h"
#include "server/recordings/format/records.h"
#include "server/recordings/job.h"
#include "server/stacks/piece.h"

struct recording_cursor {
    struct recording *recording;
    int64_t from;
    int64_t to;
    bool never_wait;
    bool fetching; /* then all that follows is the worker's */
    bool closed;

    struct segment *segment;
    struct block_place place;
    enum {
        BLOCK_UNREAD,
        BLOCK_DECODED,
        BLOCK_LOST
    } state;
    struct block_fetcher fetcher;
    struct records_decoder decoder;
    size_t run;
    size_t offset;
    uint64_t seq_at_offset;
};

struct recording_cursor *recording_cursor_open(struct recording *recording, int64_t from, int64_t to, bool never_wait)
{
    struct recording_cursor *cursor = allocate(sizeof *cursor);
    *cursor = (struct recording_cursor){recording_hold(recording), from, to, .never_wait = never_wait};
    return cursor;
}

void recording_cursor_close(struct recording_cursor *cursor)
{
    if (!cursor)
        return;
    cursor->closed = true;
    if (cursor->fetching)
        return;
    records_decoder_free(&cursor->decoder);
    block_fetcher_close(&cursor->fetcher);
    segment_release(cursor->segment);
    recording_release(cursor->recording);
    free(cursor);
}

/* ---- Fetching a block ---- */

static const char *take_stacks(struct recording *recording, struct origin *origin, const struct buffer *piece)
{
    pthread_mutex_lock(&recording->lock);
    bool has_room = recording->stack_bytes < LIMIT_RECORDED_STACK_BYTES;
    pthread_mutex_unlock(&recording->lock);
    if (!origin || !has_room)
        return origin ? "the recording has too many stacks" : "the process of its stacks is missing";
    size_t before = stack_store_bytes(origin->stacks);
    bool sound = stack_piece_read(origin->stacks, piece->bytes, piece->length);
    size_t after = stack_store_bytes(origin->stacks);
    WITH_MUTEX(&recording->lock);
    recording->stack_bytes += after - MIN(before, after);
    return sound ? NULL : "its stacks cannot be decoded";
}

static void read_stacks(struct recording_cursor *cursor)
{
    struct recording *recording = cursor->recording;
    struct segment *segment = cursor->segment;
    WITH_MUTEX(&segment->stacks_lock);
    for (size_t i = 0; i < segment->unread_stacks.count; i++) {
        const struct block_place *place = &segment->unread_stacks.items[i];
        if (!block_fetch(&cursor->fetcher, recording, segment, place))
            continue;
        struct origin *origin = recording_origin(recording, segment, place->head.label.process);
        const char *fault = take_stacks(recording, origin, &cursor->fetcher.body);
        if (fault)
            recording_note_damage(recording, segment, place->offset, block_bytes(&place->head), fault);
    }
    segment->unread_stacks.count = 0;
}

static struct event_type *type_of(void *context, uint64_t number)
{
    struct recording_cursor *cursor = context;
    const struct definitions *definitions = &cursor->segment->definitions;
    WITH_MUTEX(&cursor->recording->lock);
    return number < definitions->types.count ? definitions->types.items[number] : NULL;
}

static void fetch(void *context)
{
    struct recording_cursor *cursor = context;
    const struct block_place *place = &cursor->place;
    read_stacks(cursor);
    cursor->state = BLOCK_LOST;
    if (!block_fetch(&cursor->fetcher, cursor->recording, cursor->segment, place))
        return;
    const char *fault = records_decode(&cursor->decoder, &cursor->fetcher.body, &place->head.label.records,
                                       &(struct records_meaning){type_of, cursor});
    if (fault)
        recording_note_damage(cursor->recording, cursor->segment, place->offset, block_bytes(&place->head), fault);
    else
        cursor->state = BLOCK_DECODED;
    cursor->run = cursor->offset = cursor->seq_at_offset = 0;
}

static void after_fetch(void *context)
{
    struct recording_cursor *cursor = context;
    cursor->fetching = false;
    if (cursor->closed)
        recording_cursor_close(cursor);
    else
        loop_announce_change();
}

/* ---- Choosing a block ---- */

static size_t count_ending_by(const block_list *blocks, uint64_t seq)
{
    size_t low = 0;
    for (size_t high = blocks->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (blocks->items[middle].head.label.records.end_seq <= seq)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/*
 * Moves to the next block that is wanted, or past the next gap, and returns that gap. What is missing lay in time
 * between its neighbours, so a gap is not told if they are both too early or both too late.
 */
static uint64_t choose_block(struct recording_cursor *cursor, uint64_t *seq, bool *past_range)
{
    segment_release(cursor->segment);
    cursor->segment = NULL;
    struct recording *recording = cursor->recording;
    WITH_MUTEX(&recording->lock);
    for (size_t i = 0; i < recording->segments.count; i++) {
        struct segment *segment = recording->segments.items[i];
        const block_list *blocks = &segment->records;
        for (size_t j = count_ending_by(blocks, *seq); j < blocks->count; j++) {
            const struct records_label *label = &blocks->items[j].head.label.records;
            bool has_records = label->earliest <= label->latest;
            uint64_t gap = MAX(label->first_seq, *seq) - *seq;
            *seq += gap;
            if (gap > 0 && !*past_range && !(has_records && label->earliest < cursor->from))
                return gap;
            if (has_records && label->latest >= cursor->from && label->earliest <= cursor->to) {
                cursor->segment = segment_hold(segment);
                cursor->place = blocks->items[j];
                cursor->state = BLOCK_UNREAD;
                return 0;
            }
            *past_range = has_records ? label->earliest > cursor->to : *past_range;
            *seq = label->end_seq;
        }
    }
    return 0;
}

/* ---- Reading ---- */

bool recording_cursor_holds(const struct recording_cursor *cursor, uint64_t seq)
{
    return cursor->fetching || (cursor->segment && seq < cursor->place.head.label.records.end_seq);
}

static struct log_stretch read_decoded(struct recording_cursor *cursor, uint64_t *seq)
{
    const struct records_decoder *decoder = &cursor->decoder;
    while (cursor->run < decoder->runs.count && decoder->runs.items[cursor->run].end_seq <= *seq)
        cursor->run++;
    if (cursor->run == decoder->runs.count) {
        *seq = cursor->place.head.label.records.end_seq;
        return (struct log_stretch){0};
    }
    const struct record_run *run = &decoder->runs.items[cursor->run];
    const uint8_t *bytes = (const uint8_t *)decoder->records.bytes;
    if (cursor->seq_at_offset <= run->first_seq) {
        cursor->seq_at_offset = run->first_seq;
        cursor->offset = run->start;
    }
    for (; cursor->seq_at_offset < *seq; cursor->seq_at_offset++)
        cursor->offset += log_record_length((const void *)(bytes + cursor->offset));
    *seq = cursor->seq_at_offset;
    return (struct log_stretch){.bytes = bytes + cursor->offset, .size = run->end - cursor->offset};
}

struct log_stretch recording_cursor_read(struct recording_cursor *cursor, uint64_t *seq, bool *past_range)
{
    struct log_stretch stretch = {0};
    *past_range = false;
    while (!cursor->fetching && stretch.gap == 0 && stretch.size == 0) {
        if (!recording_cursor_holds(cursor, *seq)) {
            stretch.gap = choose_block(cursor, seq, past_range);
            if (!cursor->segment)
                break;
        } else if (cursor->state == BLOCK_DECODED) {
            stretch = read_decoded(cursor, seq);
        } else if (cursor->state == BLOCK_LOST) {
            stretch.gap = cursor->place.head.label.records.end_seq - *seq;
            *seq += stretch.gap;
        } else if (cursor->never_wait) {
            cursor->fetching = true;
            job_start(fetch, after_fetch, cursor);
        } else {
            fetch(cursor);
        }
    }
    stretch.pending = cursor->fetching;
    return stretch;
}

void recording_cursor_advance(struct recording_cursor *cursor, uint64_t records, size_t bytes)
{
    cursor->seq_at_offset += records;
    cursor->offset += bytes;
}

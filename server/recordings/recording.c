#include "server/recordings/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "proto/atomics.h"
#include "server/base/limits.h"
#include "server/base/state_lock.h"

struct recording *recording_create(void)
{
    struct recording *recording = allocate_zeroed(sizeof *recording);
    recording->references = 1;
    pthread_mutex_init(&recording->lock, NULL);
    return recording;
}

struct recording *recording_hold(struct recording *recording)
{
    fetch_add(&recording->references, 1);
    return recording;
}

void recording_release(struct recording *recording)
{
    if (!recording || fetch_sub(&recording->references, 1) > 1)
        return;
    for (size_t i = 0; i < recording->segments.count; i++)
        segment_release(recording->segments.items[i]);
    for (size_t i = 0; i < recording->damage.count; i++)
        free(recording->damage.items[i].file);
    free(recording->segments.items);
    free(recording->damage.items);
    buffer_free(&recording->summary);
    pthread_mutex_destroy(&recording->lock);
    free(recording);
}

struct segment *recording_add_segment(struct recording *recording, const char *path)
{
    struct segment *segment = allocate(sizeof *segment);
    *segment = (struct segment){.references = 1, .path = copy_string(path), .earliest = INT64_MAX, .latest = INT64_MIN};
    pthread_mutex_init(&segment->stacks_lock, NULL);
    WITH_MUTEX(&recording->lock);
    ARRAY_APPEND(&recording->segments, segment);
    return segment;
}

struct segment *recording_take_oldest(struct recording *recording)
{
    WITH_STATE_LOCK;
    WITH_MUTEX(&recording->lock);
    struct segment **segments = recording->segments.items, *oldest = segments[0];
    memmove(segments, segments + 1, --recording->segments.count * sizeof(struct segment *));
    recording->bytes -= oldest->bytes;
    recording->block_count -= oldest->records.count + oldest->code.count;
    store_release(&oldest->removed, true);
    return oldest;
}

struct segment *segment_hold(struct segment *segment)
{
    fetch_add(&segment->references, 1);
    return segment;
}

void segment_release(struct segment *segment)
{
    if (!segment || fetch_sub(&segment->references, 1) > 1)
        return;
    definitions_free(&segment->definitions);
    pthread_mutex_destroy(&segment->stacks_lock);
    free(segment->unread_stacks.items);
    free(segment->records.items);
    free(segment->code.items);
    free(segment->path);
    free(segment);
}

const struct records_label *recording_last_label(const struct recording *recording)
{
    for (size_t i = recording->segments.count; i-- > 0;) {
        const block_list *blocks = &recording->segments.items[i]->records;
        if (blocks->count > 0)
            return &blocks->items[blocks->count - 1].head.label.records;
    }
    return NULL;
}

bool recording_add_block(struct recording *recording, struct segment *segment, const struct block_place *place)
{
    if (place->head.kind == BLOCK_STACKS) {
        ARRAY_APPEND(&segment->unread_stacks, *place);
        return true;
    }
    const struct records_label *label = &place->head.label.records, *last = recording_last_label(recording);
    if (place->head.kind == BLOCK_CODE) {
        ARRAY_APPEND(&segment->code, *place);
    } else if (label->first_seq >= (last ? last->end_seq : 1) && label->first_seq < label->end_seq &&
               label->end_seq <= RECORDING_MAX_SEQ && label->events <= label->end_seq - label->first_seq) {
        segment->earliest = MIN(segment->earliest, label->earliest);
        segment->latest = MAX(segment->latest, label->latest);
        ARRAY_APPEND(&segment->records, *place);
    } else {
        return false;
    }
    recording->block_count++;
    return true;
}

void recording_note_damage(struct recording *recording, const struct segment *segment, uint64_t offset, uint64_t bytes,
                           const char *reason)
{
    const char *file = basename(segment->path);
    WITH_MUTEX(&recording->lock);
    if (recording->damage.count == LIMIT_LISTED_DAMAGE)
        return;
    for (size_t i = 0; i < recording->damage.count; i++)
        if (recording->damage.items[i].offset == offset && strcmp(recording->damage.items[i].file, file) == 0)
            return;
    ARRAY_APPEND(&recording->damage, ((struct damage){copy_string(file), offset, bytes, reason}));
}

bool recording_is_damaged(struct recording *recording)
{
    WITH_MUTEX(&recording->lock);
    return recording->damage.count > 0;
}

struct origin *recording_origin(struct recording *recording, const struct segment *segment, uint64_t number)
{
    WITH_MUTEX(&recording->lock);
    return number < segment->definitions.origins.count ? segment->definitions.origins.items[number] : NULL;
}

bool file_read_at(int fd, uint64_t offset, size_t size, struct buffer *bytes)
{
    bytes->length = 0;
    buffer_reserve(bytes, size);
    while (bytes->length < size) {
        ssize_t got = pread(fd, bytes->bytes + bytes->length, size - bytes->length, (off_t)(offset + bytes->length));
        if (got == 0 || (got < 0 && errno != EINTR))
            return got == 0;
        bytes->length += (size_t)MAX(got, 0);
    }
    return true;
}

static void close_file(struct block_fetcher *fetcher)
{
    if (fetcher->segment)
        close(fetcher->fd);
    segment_release(fetcher->segment);
    fetcher->segment = NULL;
}

static const char *fetch(struct block_fetcher *fetcher, struct segment *segment, const struct block_place *place)
{
    if (fetcher->segment != segment) {
        close_file(fetcher);
        fetcher->fd = open(segment->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fetcher->fd < 0)
            return errno == ENOENT ? "the file is gone" : "the file could not be opened";
        fetcher->segment = segment_hold(segment);
    }
    const struct block_head *head = &place->head;
    if (!file_read_at(fetcher->fd, place->offset + head->head_bytes, head->stored_bytes, &fetcher->stored))
        return "the disk could not read it";
    const uint8_t *stored = (const uint8_t *)fetcher->stored.bytes;
    if (fetcher->stored.length < head->stored_bytes || !block_is_intact(head, stored))
        return "its checksum is wrong";
    return block_unpack(&fetcher->body, &fetcher->decompressor, head, stored) ? NULL : "it cannot be decompressed";
}

bool block_fetch(struct block_fetcher *fetcher, struct recording *recording, struct segment *segment,
                 const struct block_place *place)
{
    const char *fault = fetch(fetcher, segment, place);
    if (fault && !load_acquire(&segment->removed))
        recording_note_damage(recording, segment, place->offset, block_bytes(&place->head), fault);
    return !fault;
}

void block_fetcher_close(struct block_fetcher *fetcher)
{
    close_file(fetcher);
    buffer_free(&fetcher->stored);
    buffer_free(&fetcher->body);
    ZSTD_freeDCtx(fetcher->decompressor);
}

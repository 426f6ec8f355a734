#include "server/recordings/survey.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/base/limits.h"
#include "server/recordings/format/file_writer.h"

#define WINDOW_BYTES (256 * KIB)

/* Without a preamble, a file whose first block is further in than this is taken for something else. */
#define FIRST_BLOCK_WITHIN (2 * BLOCK_MAX_BODY_BYTES)

struct search {
    struct survey *survey;
    int fd;
    uint64_t size;
    bool knows_id;
    uint64_t file_id;
    uint64_t window_offset;
    struct buffer window;
    int64_t patience; /* bytes that may yet be read in vain, since made-up heads could claim the same ones for ever */
};

/* Up to `*size` bytes at that offset, valid until the next call. What the disk cannot read is missing. */
static const uint8_t *look(struct search *search, uint64_t offset, size_t *size)
{
    *size = (size_t)MIN(*size, search->size - offset);
    if (offset < search->window_offset || offset + *size > search->window_offset + search->window.length) {
        search->window_offset = offset;
        file_read_at(search->fd, offset, MAX(*size, WINDOW_BYTES), &search->window);
    }
    *size = (size_t)MIN(*size, search->window_offset + search->window.length - offset);
    return (const uint8_t *)search->window.bytes + (offset - search->window_offset);
}

/* The stored bytes of the whole, sound block of this file that is at `place->offset`, or NULL. */
static const uint8_t *block_at(struct search *search, struct block_place *place)
{
    struct block_head *head = &place->head;
    size_t size = BLOCK_MAX_HEAD_BYTES;
    const uint8_t *bytes = look(search, place->offset, &size);
    if (!block_read_head(bytes, size, head) || (search->knows_id && head->file_id != search->file_id) ||
        block_bytes(head) > search->size - place->offset)
        return NULL;
    size = block_bytes(head);
    bytes = look(search, place->offset, &size);
    if (size == block_bytes(head) && block_is_intact(head, bytes + head->head_bytes))
        return bytes + head->head_bytes;
    search->patience -= (int64_t)block_bytes(head);
    return NULL;
}

static bool take_index(struct search *search, const struct buffer *body, uint64_t *covered)
{
    struct byte_reader reader = byte_reader_of(body->bytes, body->length);
    for (struct block_place place; index_next(&reader, &place.offset, &place.head);) {
        if (place.offset != *covered || place.head.file_id != search->file_id || *covered >= search->size ||
            search->survey->blocks.count == LIMIT_RECORDING_BLOCKS)
            return false;
        *covered += block_bytes(&place.head);
        ARRAY_APPEND(&search->survey->blocks, place);
    }
    return !reader.failed;
}

/* False unless the file ends in an index that accounts for every byte. */
static bool read_index(struct search *search)
{
    if (search->size < PREAMBLE_BYTES + END_BLOCK_BYTES)
        return false;
    struct block_place end = {.offset = search->size - END_BLOCK_BYTES};
    if (!block_at(search, &end) || end.head.kind != BLOCK_END)
        return false;
    AUTO_BUFFER body = {0};
    ZSTD_DCtx *decompressor = NULL;
    uint64_t covered = PREAMBLE_BYTES;
    struct block_place place = {.offset = end.head.label.index_offset};
    for (; place.offset < end.offset; place.offset += block_bytes(&place.head)) {
        const uint8_t *stored = block_at(search, &place);
        if (!stored || place.head.kind != BLOCK_INDEX || !block_unpack(&body, &decompressor, &place.head, stored) ||
            !take_index(search, &body, &covered))
            break;
    }
    ZSTD_freeDCtx(decompressor);
    return place.offset == end.offset && covered == end.head.label.index_offset;
}

/* The next place that could begin a block, or the file's end. */
static uint64_t next_marker(struct search *search, uint64_t offset)
{
    while (offset + BLOCK_HEADER_BYTES <= search->size && search->patience >= 0 &&
           (search->knows_id || offset < FIRST_BLOCK_WITHIN)) {
        size_t size = 4 * KIB;
        const uint8_t *bytes = look(search, offset, &size),
                      *found = memmem(bytes, size, BLOCK_MARKER, BLOCK_MARKER_BYTES);
        if (found)
            return offset + (uint64_t)(found - bytes);
        offset += size >= BLOCK_HEADER_BYTES ? size - BLOCK_MARKER_BYTES : 4 * KIB;
    }
    return search->size;
}

static void scan(struct search *search, uint64_t sound_until, struct recording *recording, struct segment *segment)
{
    struct survey *survey = search->survey;
    struct block_place place = {.offset = sound_until};
    while (place.offset < search->size && survey->blocks.count < LIMIT_RECORDING_BLOCKS) {
        if (!block_at(search, &place)) {
            place.offset = next_marker(search, place.offset + 1);
            continue;
        }
        if (place.offset > sound_until)
            recording_note_damage(recording, segment, sound_until, place.offset - sound_until,
                                  "no block there has a right checksum");
        search->knows_id = true;
        search->file_id = place.head.file_id;
        survey->has_end |= place.head.kind == BLOCK_END;
        ARRAY_APPEND(&survey->blocks, place);
        sound_until = place.offset += block_bytes(&place.head);
    }
    if (sound_until < search->size && search->knows_id)
        recording_note_damage(recording, segment, sound_until, search->size - sound_until,
                              survey->blocks.count == LIMIT_RECORDING_BLOCKS ? "the file has too many blocks"
                              : survey->has_end                              ? "it follows the end of the recording"
                                                : "the file ends with no whole block there");
}

static bool survey_open_file(struct search *search, struct recording *recording, struct segment *segment, bool thorough,
                             struct error *error)
{
    struct survey *survey = search->survey;
    size_t size = PREAMBLE_BYTES;
    const uint8_t *bytes = look(search, 0, &size);
    uint32_t version;
    search->knows_id = preamble_read(bytes, size, &version, &search->file_id);
    if (search->knows_id && version != RECORDING_VERSION)
        return fail(error, ERROR_INVALID,
                    "it is in version %u of the format, and this program reads only version %d; use a newer Ringside",
                    version, RECORDING_VERSION);
    survey->has_end = search->knows_id && !thorough && read_index(search);
    if (!survey->has_end) {
        survey->blocks.count = 0;
        scan(search, search->knows_id ? PREAMBLE_BYTES : 0, recording, segment);
    }
    return search->knows_id ||
           fail(error, ERROR_INVALID, search->size ? "it is not a Ringside recording" : "it is empty, so no recording");
}

bool survey_file(struct survey *survey, struct recording *recording, struct segment *segment, bool thorough,
                 struct error *error)
{
    *survey = (struct survey){0};
    int fd = open(segment->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fail(error, ERROR_SYSTEM, "%s", strerror(errno));
    struct stat status;
    bool sound =
        (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) ||
        fail(error, ERROR_INVALID, "it is not a plain file; a recording is read from its end, so save it first");
    if (sound) {
        survey->file_bytes = (uint64_t)status.st_size;
        struct search search = {survey, fd, survey->file_bytes, .patience = 2 * status.st_size + 64 * (int64_t)MIB};
        buffer_reserve(&search.window, WINDOW_BYTES);
        sound = survey_open_file(&search, recording, segment, thorough, error);
        buffer_free(&search.window);
    }
    close(fd);
    return sound;
}

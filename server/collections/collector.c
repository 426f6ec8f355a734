#include "server/collections/collector.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "proto/atomics.h"
#include "server/json/writer.h"

#define SHORTEST_SLEEP (1 * MILLISECOND)
#define LONGEST_SLEEP (16 * MILLISECOND)
#define ROLL_CALL_INTERVAL (10 * MILLISECOND)
#define FLUSH_INTERVAL (1 * SECOND)
#define KEPT_BUFFER_BYTES (1 * MIB)
#define WARM_CHUNKS_AHEAD 64

/* What has been copied out of a lane. Nothing is looked at while its writer could still change it. */
struct lane {
    uint64_t consumed;
    uint32_t chunk;
    struct buffer bytes; /* begins with a compilation's first part */
    size_t scanned;      /* of those, the whole parts, none of which ends the compilation */
    bool has_files;
    bool is_broken; /* its writer broke the rules, and is ignored */
};

struct collector {
    struct collector_limits limits;
    int spool_fd;
    struct spool *spool;
    size_t spool_size;
    uint32_t chunk_count;
    uint32_t warm_chunks;
    size_t held_bytes; /* in all lanes */
    uint64_t rejected; /* compilations that the collector itself dropped */
    int64_t sleep, roll_call_at, flush_at;
    struct collection_writer writer;
    struct context context;
    struct buffer rewritten;
    struct collection_summary summary;
    struct lane lanes[SPOOL_LANES];
};

/* Brings in the pages that writers will take next, so that no compilation pays for allocating and clearing them. */
static void warm_ahead_of(struct collector *collector, uint32_t chunk)
{
    for (; collector->warm_chunks < MIN(chunk + WARM_CHUNKS_AHEAD, collector->chunk_count); collector->warm_chunks++) {
        memory_charge(SPOOL_CHUNK_BYTES);
        for (size_t offset = 0; offset < SPOOL_CHUNK_BYTES; offset += 4 * KIB)
            (void)*(volatile uint8_t *)&collector->spool->chunks[collector->warm_chunks][offset];
    }
}

struct collector *collector_create(int file, const struct collector_limits *limits, struct error *error)
{
    uint32_t chunk_count = (uint32_t)(limits->buffer_bytes / SPOOL_CHUNK_BYTES);
    size_t size = sizeof(struct spool) + chunk_count * SPOOL_CHUNK_BYTES;
    int fd = memfd_create("ringside-spool", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    bool is_sealed = fd >= 0 && ftruncate(fd, (off_t)size) == 0 &&
                     fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
    struct spool *spool = is_sealed ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) : MAP_FAILED;
    if (spool == MAP_FAILED) {
        error_set(error, ERROR_SYSTEM, "cannot make a buffer of %zu bytes: %s", size, strerror(errno));
        if (fd >= 0)
            close(fd);
        return NULL;
    }
    spool->magic = SPOOL_MAGIC;
    struct collector *collector = allocate_zeroed(sizeof *collector);
    collector->limits = *limits;
    collector->spool_fd = fd;
    collector->spool = spool;
    collector->spool_size = size;
    collector->chunk_count = chunk_count;
    warm_ahead_of(collector, 0);
    collection_writer_open(&collector->writer, file);
    return collector;
}

int collector_spool_fd(const struct collector *collector)
{
    return collector->spool_fd;
}

const struct collection_summary *collector_summary(const struct collector *collector)
{
    return &collector->summary;
}

bool collector_is_full(const struct collector *collector)
{
    const struct collector_limits *limits = &collector->limits;
    const struct collection_writer *writer = &collector->writer;
    return writer->error || (limits->max_contexts && writer->contexts >= limits->max_contexts) ||
           (limits->max_bytes && writer->bytes >= limits->max_bytes);
}

/* ---- From a compilation to a context ---- */

/* Stores the contents of side files, and gives the parts with digests in their place. */
static struct slice extract_files(struct collector *collector, struct slice parts)
{
    struct buffer *out = &collector->rewritten;
    out->length = 0;
    for (struct byte_reader reader = byte_reader_of(parts.bytes, parts.size); reader.left > 0 && !reader.failed;) {
        const uint8_t *start = reader.at;
        uint64_t tag = read_number(&reader, 1), length = read_number(&reader, 4);
        struct byte_reader body = byte_reader_of(start + PART_HEAD_BYTES, length);
        read_bytes(&reader, length);
        if (tag != PART_FILE_CONTENTS) {
            buffer_append(out, start, PART_HEAD_BYTES + length);
            continue;
        }
        const char *path = read_string(&body, SIZE_MAX);
        struct slice contents = {body.at, body.left};
        struct {
            struct digest digest;
            uint64_t size;
        } file = {digest_of(contents), contents.size};
        collection_writer_add_file(&collector->writer, &file.digest, contents);
        uint8_t *at = (uint8_t *)buffer_reserve(out, part_named_size(path, &file, sizeof file));
        buffer_end_at(out, (char *)part_named_put(at, PART_FILE, path, &file, sizeof file));
    }
    return slice_of(out);
}

static void note_failure(struct collection_summary *summary, uint64_t number, const struct context *context)
{
    if (summary->failure_count == COUNT_OF(summary->failures))
        return;
    struct noted_failure *failure = &summary->failures[summary->failure_count++];
    failure->context = number;
    failure->outcome = context->result.outcome;
    snprintf(failure->name, sizeof failure->name, "%s", context->name);
    snprintf(failure->reason, sizeof failure->reason, "%s", context->result.reason);
}

/* `parts` are whole ones, and the last is a PART_END. */
static void store(struct collector *collector, struct slice parts, bool has_files)
{
    if (collector_is_full(collector))
        return;
    parts = has_files ? extract_files(collector, parts) : parts;
    const struct context *context = &collector->context;
    if (context_parse(&collector->context, parts)) {
        collector->rejected++;
        return;
    }
    collection_writer_add(&collector->writer, context->name, parts);
    collector->summary.outcomes[context->result.outcome]++;
    if (context->result.outcome != OUTCOME_COMPILED)
        note_failure(&collector->summary, collector->writer.contexts, context);
}

/* ---- Lanes ---- */

static void empty(struct collector *collector, struct lane *lane)
{
    collector->held_bytes -= lane->bytes.length;
    buffer_free(&lane->bytes);
    lane->scanned = 0;
    lane->has_files = false;
}

static void give_up_on(struct collector *collector, struct lane *lane)
{
    empty(collector, lane);
    lane->is_broken = true;
    collector->rejected++;
}

static void store_finished(struct collector *collector, struct lane *lane)
{
    const uint8_t *bytes = (const uint8_t *)lane->bytes.bytes;
    size_t start = 0;
    for (;;) {
        struct byte_reader reader = byte_reader_of(bytes + lane->scanned, lane->bytes.length - lane->scanned);
        uint64_t tag = read_number(&reader, 1);
        if (!read_bytes(&reader, read_number(&reader, 4)))
            break;
        lane->scanned = (size_t)(reader.at - bytes);
        lane->has_files |= tag == PART_FILE_CONTENTS;
        if (tag == PART_END)
            store(collector, (struct slice){bytes + start, lane->scanned - start}, lane->has_files);
        if (tag == PART_END || tag == PART_DISCARD) {
            start = lane->scanned;
            lane->has_files = false;
        }
    }
    if (start == 0)
        return;
    memmove(lane->bytes.bytes, bytes + start, lane->bytes.length - start);
    lane->bytes.length -= start;
    lane->scanned -= start;
    collector->held_bytes -= start;
    if (lane->bytes.length == 0 && lane->bytes.capacity > KEPT_BUFFER_BYTES)
        empty(collector, lane);
}

/* Moves on to the chunk that holds the next byte, and frees the one before. */
static bool enter_chunk(struct collector *collector, uint32_t index)
{
    struct spool *spool = collector->spool;
    struct lane *lane = &collector->lanes[index];
    uint32_t next = load_relaxed(lane->consumed > 0 ? &spool->links[lane->chunk] : &spool->lanes[index].first_chunk);
    if (next >= collector->chunk_count || load_relaxed(&spool->holders[next]) != index + 1)
        return false;
    if (lane->consumed > 0)
        store_release(&spool->holders[lane->chunk], 0);
    lane->chunk = next;
    warm_ahead_of(collector, next);
    return true;
}

/* Returns whether there was anything. */
static bool drain(struct collector *collector, uint32_t index)
{
    struct lane *lane = &collector->lanes[index];
    uint64_t published = load_acquire(&collector->spool->lanes[index].published);
    if (lane->is_broken || published == lane->consumed)
        return false;
    bool is_sound = published - lane->consumed <= collector->spool_size;
    while (is_sound && lane->consumed < published) {
        size_t offset = lane->consumed % SPOOL_CHUNK_BYTES;
        size_t size = MIN(published - lane->consumed, SPOOL_CHUNK_BYTES - offset);
        is_sound = (offset > 0 || enter_chunk(collector, index)) && lane->bytes.length <= RINGSIDE_MAX_COMPILATION &&
                   collector->held_bytes < LIMIT_COLLECTION_HELD_BYTES;
        if (!is_sound)
            break;
        buffer_append(&lane->bytes, collector->spool->chunks[lane->chunk] + offset, size);
        lane->consumed += size;
        collector->held_bytes += size;
        store_finished(collector, lane);
    }
    if (!is_sound)
        give_up_on(collector, lane);
    return true;
}

static void store_in_progress(struct collector *collector, struct lane *lane, enum outcome outcome, const char *reason)
{
    if (lane->scanned > 0) {
        AUTO_BUFFER parts = {0};
        buffer_append(&parts, lane->bytes.bytes, lane->scanned);
        uint8_t *at = (uint8_t *)buffer_reserve(&parts, part_end_size(reason));
        buffer_end_at(&parts, (char *)part_end_put(at, outcome, reason));
        store(collector, slice_of(&parts), lane->has_files);
    }
    empty(collector, lane);
}

static bool has_ended(const struct collector *collector, uint32_t member)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = member, .l_len = 1};
    return member != 0 && !(member & SPOOL_UNWATCHED) && fcntl(collector->spool_fd, F_OFD_GETLK, &lock) == 0 &&
           lock.l_type == F_UNLCK;
}

static void free_lane(struct collector *collector, uint32_t index)
{
    struct spool *spool = collector->spool;
    drain(collector, index);
    store_in_progress(collector, &collector->lanes[index], OUTCOME_CRASHED, "its process ended while compiling it");
    collector->lanes[index] = (struct lane){0};
    for (uint32_t chunk = 0; chunk < collector->chunk_count; chunk++)
        if (load_relaxed(&spool->holders[chunk]) == index + 1)
            store_release(&spool->holders[chunk], 0);
    store_relaxed(&spool->lanes[index].published, 0);
    store_release(&spool->lanes[index].member, 0);
}

static void update_summary(struct collector *collector)
{
    struct collection_summary *summary = &collector->summary;
    summary->contexts = collector->writer.contexts;
    summary->side_files = collector->writer.side_files;
    summary->bytes = collector->writer.bytes;
    summary->dropped = load_relaxed(&collector->spool->dropped) + collector->rejected;
    summary->processes = load_relaxed(&collector->spool->members);
    summary->is_full = collector_is_full(collector);
    summary->refusal = (int)load_relaxed(&collector->spool->refusal);
}

int64_t collector_pass(struct collector *collector)
{
    int64_t now = time_now(CLOCK_MONOTONIC);
    bool was_busy = false, calls_roll = now >= collector->roll_call_at;
    uint32_t used = load_acquire(&collector->spool->lanes_used);
    for (uint32_t i = 0; i < MIN(used, SPOOL_LANES); i++) {
        was_busy |= drain(collector, i);
        if (calls_roll && has_ended(collector, load_acquire(&collector->spool->lanes[i].member)))
            free_lane(collector, i);
    }
    if (calls_roll)
        collector->roll_call_at = now + ROLL_CALL_INTERVAL;
    if (collector->writer.pending_contexts.count == 0)
        collector->flush_at = now + FLUSH_INTERVAL;
    else if (now >= collector->flush_at)
        collection_writer_flush(&collector->writer);
    update_summary(collector);
    collector->sleep = was_busy ? SHORTEST_SLEEP : MIN(collector->sleep + SHORTEST_SLEEP, LONGEST_SLEEP);
    return collector->sleep;
}

int collector_finish(struct collector *collector, struct collection_summary *summary)
{
    store_ordered(&collector->spool->closed, 1);
    for (int64_t deadline = time_now(CLOCK_MONOTONIC) + LIMIT_COLLECTION_GRACE;; usleep(SHORTEST_SLEEP / MICROSECOND)) {
        bool is_late = time_now(CLOCK_MONOTONIC) > deadline;
        collector->roll_call_at = 0;
        collector_pass(collector);
        if (collector->held_bytes == 0 || collector_is_full(collector) || is_late)
            break;
    }
    for (size_t i = 0; i < SPOOL_LANES; i++)
        store_in_progress(collector, &collector->lanes[i], OUTCOME_UNFINISHED, "the collection ended before it did");
    update_summary(collector);
    int error = collection_writer_close(&collector->writer, collector->summary.dropped);
    *summary = collector->summary;
    summary->bytes = collector->writer.bytes;

    /* A process that never compiles again keeps its mapping, and need not keep the memory too. */
    madvise(collector->spool->chunks, collector->chunk_count * SPOOL_CHUNK_BYTES, MADV_REMOVE);
    munmap(collector->spool, collector->spool_size);
    memory_refund((size_t)collector->warm_chunks * SPOOL_CHUNK_BYTES);
    close(collector->spool_fd);
    context_free(&collector->context);
    buffer_free(&collector->rewritten);
    free(collector);
    return error;
}

void collection_summary_write(struct buffer *json, const struct collection_summary *summary)
{
    json_unsigned(json, "contexts", summary->contexts);
    for (size_t i = 0; i < OUTCOME_COUNT; i++)
        json_unsigned(json, outcome_names[i], summary->outcomes[i]);
    json_unsigned(json, "dropped", summary->dropped);
    json_unsigned(json, "side_files", summary->side_files);
    json_unsigned(json, "bytes", summary->bytes);
    json_unsigned(json, "processes", summary->processes);
    json_begin_array(json, "failures");
    for (size_t i = 0; i < summary->failure_count; i++) {
        const struct noted_failure *failure = &summary->failures[i];
        json_begin_object(json, NULL);
        json_unsigned(json, "context", failure->context);
        json_string(json, "name", failure->name);
        json_string(json, "outcome", outcome_names[failure->outcome]);
        json_string(json, "reason", failure->reason);
        json_end_object(json);
    }
    json_end_array(json);
}

#include "server/recordings/file_series.h"

#include <inttypes.h>
#include <stdio.h>

#include "server/base/limits.h"
#include "server/recordings/format/code.h"
#include "server/recordings/store.h"

/* Room for the session's JSON at a file's end, which compresses well. */
#define SUMMARY_RESERVE (32 * KIB)

/* A slow session makes many small blocks, and its index should not grow for ever. */
#define FILE_BLOCKS 65536
#define FILE_TYPES (DEFINITIONS_MAX_NUMBER / 4)

static bool fail_series(struct file_series *series, const char *reason)
{
    series->failure = reason;
    file_writer_retract(&series->writer);
    return false;
}

bool file_series_begin(struct file_series *series)
{
    char name[32];
    snprintf(name, sizeof name, "%010" PRIu64 RECORDING_SUFFIX, ++series->number);
    file_writer_open(&series->writer, series->rotate_bytes);
    return disk_file_create(&series->file, store_path(&series->id, name), &series->error) ||
           fail_series(series, "error");
}

/* Its newest whole file stays, so that a code map larger than `max_bytes` does not push every record out. */
static bool make_room(struct file_series *series, size_t bytes)
{
    struct recording *recording = series->recording;
    for (;;) {
        bool fits = recording->bytes + bytes <= series->max_bytes &&
                    recording->block_count < LIMIT_RECORDING_BLOCKS / 2 &&
                    recording->segments.count <= LIMIT_RECORDING_FILES;
        series->error.detail[0] = '\0';
        bool within_quota = store_has_room(bytes, &series->error);
        size_t whole_files = recording->segments.count - (series->segment != NULL);
        if (fits && within_quota)
            return true;
        if (!series->overwrite || whole_files <= 1)
            return series->overwrite && within_quota;
        struct segment *oldest = recording_take_oldest(recording);
        store_remove_file(oldest->path);
        segment_release(oldest);
    }
}

static void share_definitions(struct definitions *to, const struct definitions *from)
{
    for (size_t i = to->origins.count; i < from->origins.count; i++)
        ARRAY_APPEND(&to->origins, origin_hold(from->origins.items[i]));
    for (size_t i = to->types.count; i < from->types.count; i++) {
        event_type_hold(from->types.items[i]);
        ARRAY_APPEND(&to->types, from->types.items[i]);
    }
}

/* While it is written, a file is read with the live processes' own types and stacks. */
static void publish(struct file_series *series)
{
    struct file_writer *writer = &series->writer;
    struct recording *recording = series->recording;
    if (!series->segment)
        series->segment = recording_add_segment(recording, series->file.path);
    WITH_MUTEX(&recording->lock);
    share_definitions(&series->segment->definitions, &writer->defined);
    series->segment->bytes += writer->out.length;
    recording->bytes += writer->out.length;
    struct byte_reader index = byte_reader_of(writer->index.bytes, writer->index.length);
    read_bytes(&index, writer->index_taken);
    for (struct block_place place; index_next(&index, &place.offset, &place.head);) {
        if (place.head.kind == BLOCK_RECORDS || place.head.kind == BLOCK_CODE)
            recording_add_block(recording, series->segment, &place);
        if (place.head.kind != BLOCK_RECORDS)
            continue;
        series->end_seq = place.head.label.records.end_seq;
        series->records += series->end_seq - place.head.label.records.first_seq;
        series->events += place.head.label.records.events;
        series->lost += place.head.label.records.lost;
    }
    file_writer_take(writer);
}

static bool commit(struct file_series *series, bool may_pass_max_bytes)
{
    struct file_writer *writer = &series->writer;
    if (series->failure && (series->error.detail[0] || !may_pass_max_bytes))
        return fail_series(series, series->failure);
    if (writer->out.length == 0)
        return true;
    if (!make_room(series, writer->out.length)) {
        if (series->error.detail[0] || !may_pass_max_bytes)
            return fail_series(series, "full");
        series->failure = "full";
    }
    if (!disk_file_append(&series->file, &writer->out, file_writer_closing_bytes(writer) + SUMMARY_RESERVE,
                          &series->error))
        return fail_series(series, "error");
    publish(series);
    return true;
}

bool file_series_commit(struct file_series *series)
{
    return commit(series, false);
}

bool file_series_commit_details(struct file_series *series)
{
    return commit(series, true);
}

bool file_series_is_due(const struct file_series *series)
{
    const struct segment *segment = series->segment;
    bool is_large =
        segment->bytes >= series->rotate_bytes && segment->bytes - series->opening_bytes >= series->rotate_bytes / 2;
    return is_large || segment->records.count + segment->code.count >= FILE_BLOCKS ||
           segment->definitions.types.count >= FILE_TYPES;
}

static void mark_code_incomplete(struct file_writer *writer)
{
    AUTO_BUFFER journal = {0};
    code_journal_write_state(&journal, &(struct code_map){.overflowed = true}, 0);
    for (size_t i = 0; i < writer->defined.origins.count; i++)
        file_writer_put_code(writer, writer->defined.origins.items[i], &journal);
}

void file_series_end(struct file_series *series, const struct buffer *session_json, bool last)
{
    struct error error;
    bool sound = true;
    /* With no room to begin this file, only its end can say why the session stopped: the last one's did not know. */
    bool holds_only_end = last && !series->segment && series->file.path && series->number > 1;
    if (holds_only_end) {
        file_writer_free(&series->writer);
        file_writer_open(&series->writer, series->rotate_bytes);
    }
    if (series->segment || holds_only_end) {
        if (series->lacks_code)
            mark_code_incomplete(&series->writer);
        file_writer_close(&series->writer, session_json);
        sound = disk_file_append(&series->file, &series->writer.out, 0, &error);
        if (sound)
            publish(series);
    }
    if (!series->segment && series->file.path)
        store_remove_file(series->file.path);
    sound &= disk_file_close(&series->file, last, sound ? &error : NULL);
    if (!sound && !series->failure) {
        series->failure = "error";
        series->error = error;
    }
    file_writer_free(&series->writer);
    series->segment = NULL;
}

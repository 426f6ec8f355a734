#include "server/recordings/code_tracks.h"

#include "server/base/limits.h"
#include "server/recordings/format/code.h"

struct code_track {
    struct process *process;
    struct buffer journal;
    bool has_hole; /* since the journal was last taken */
    bool ended;
};

struct code_track *code_tracks_begin(struct code_tracks *tracks, struct process *process)
{
    struct code_track *track = allocate(sizeof *track);
    *track = (struct code_track){.process = process_hold(process)};
    ARRAY_APPEND(&tracks->all, track);
    return track;
}

void code_track_end(struct code_track *track)
{
    track->ended = true;
}

void code_tracks_note(struct code_tracks *tracks, struct code_track *track, const struct code_range *range)
{
    const struct code_map *map = &track->process->code;
    size_t before = track->journal.length;
    if (track->has_hole)
        return;
    track->has_hole = tracks->bytes > LIMIT_RECORDER_BACKLOG_BYTES || !memory_may_grow(tracks->bytes);
    if (track->has_hole)
        code_journal_write_state(&track->journal, &(struct code_map){.overflowed = true}, map->history.horizon);
    else if (!range)
        code_journal_write_state(&track->journal, map, map->history.horizon);
    else if (range->unloaded == STILL_LOADED)
        code_journal_write_range(&track->journal, range, STILL_LOADED);
    else
        code_journal_write_unload(&track->journal, range);
    tracks->bytes += track->journal.length - before;
}

void code_tracks_capture(const struct code_tracks *tracks, struct code_capture *capture, int64_t since,
                         int64_t exited_since)
{
    for (size_t i = 0; i < tracks->all.count; i++) {
        struct process *process = tracks->all.items[i]->process;
        if (process->state != PROCESS_EXITED || process->exited_at >= exited_since)
            code_capture_add(capture, process, since);
    }
}

code_change_list code_tracks_take(struct code_tracks *tracks)
{
    code_change_list list = {0};
    size_t kept = 0;
    for (size_t i = 0; i < tracks->all.count; i++) {
        struct code_track *track = tracks->all.items[i];
        if (track->journal.length > 0)
            ARRAY_APPEND(&list, ((struct code_changes){origin_hold(track->process->origin), track->journal}));
        track->journal = (struct buffer){0};
        track->has_hole = false;
        if (!track->ended) {
            tracks->all.items[kept++] = track;
            continue;
        }
        process_release(track->process);
        free(track);
    }
    tracks->all.count = kept;
    tracks->bytes = 0;
    return list;
}

void code_changes_write(code_change_list *list, struct file_writer *writer)
{
    for (size_t i = 0; i < list->count; i++) {
        if (writer)
            file_writer_put_code(writer, list->items[i].origin, &list->items[i].journal);
        origin_release(list->items[i].origin);
        buffer_free(&list->items[i].journal);
    }
    free(list->items);
}

void code_tracks_free(struct code_tracks *tracks)
{
    for (size_t i = 0; i < tracks->all.count; i++)
        code_track_end(tracks->all.items[i]);
    code_change_list changes = code_tracks_take(tracks);
    code_changes_write(&changes, NULL);
    free(tracks->all.items);
}

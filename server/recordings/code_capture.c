#include "server/recordings/code_capture.h"

#include "server/recordings/format/code.h"

#define STEP_BYTES MIB

void code_capture_add(struct code_capture *capture, struct process *process, int64_t since)
{
    struct captured_map map = {.process = process_hold(process)};
    const struct code_history *history = &process->code.history;
    code_journal_write_state(&map.journal, &process->code, MAX(history->horizon, since));
    code_snapshot_take(&map.snapshot, &process->code, &(struct code_query){.time = TIME_LATEST, .with_stubs = true});
    map.loaded_count = map.snapshot.ranges.count;
    for (uint32_t i = history->all.end; i > history->all.first && history->all.items[i - 1]->unloaded >= since; i--)
        ARRAY_APPEND(&map.snapshot.ranges, history->all.items[i - 1]);
    ARRAY_APPEND(&capture->maps, map);
}

bool code_capture_write(struct code_capture *capture, struct file_writer *writer)
{
    if (capture->next_map == capture->maps.count)
        return false;
    struct captured_map *map = &capture->maps.items[capture->next_map];
    size_t count = map->snapshot.ranges.count;
    /* Backwards, so that the oldest come first. A range that was loaded may have been unloaded since. */
    for (; capture->ranges_written < count && map->journal.length < STEP_BYTES; capture->ranges_written++) {
        size_t index = count - 1 - capture->ranges_written;
        const struct code_range *range = map->snapshot.ranges.items[index];
        code_journal_write_range(&map->journal, range, index < map->loaded_count ? STILL_LOADED : range->unloaded);
    }
    file_writer_put_code(writer, map->process->origin, &map->journal);
    buffer_free(&map->journal);
    if (capture->ranges_written == count) {
        capture->next_map++;
        capture->ranges_written = 0;
    }
    return true;
}

void code_capture_release(struct code_capture *capture)
{
    for (struct captured_map *map = capture->maps.items; capture->maps.count > 0; capture->maps.count--, map++) {
        code_snapshot_release(&map->snapshot);
        buffer_free(&map->journal);
        process_release(map->process);
    }
    free(capture->maps.items);
    *capture = (struct code_capture){0};
}

#include "server/symbols/perf_export.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "proto/control.h"
#include "proto/perf_files.h"
#include "server/base/limits.h"

/* No address is written twice: after a lost change a stub may reach out of its block, or have none. */
static void write_line(struct buffer *text, uint64_t *written, uint64_t end, const struct code_range *range)
{
    uint64_t start = MAX(range->span.start, *written);
    if (end <= start)
        return;
    *written = end;
    char *at = perf_map_write_span(buffer_reserve(text, PERF_MAP_MAX_LINE), (struct span){start, end - start}, false);
    buffer_end_at(text, perf_map_write_name(at, code_range_name(range)));
}

void perf_map_export(struct buffer *text, const struct code_snapshot *snapshot)
{
    const struct code_range *const *ranges = snapshot->ranges.items;
    uint64_t written = 0;
    for (size_t i = 0; i < snapshot->ranges.count;) {
        const struct code_range *outer = ranges[i++];
        uint64_t end = span_end(&outer->span);
        for (; i < snapshot->ranges.count && code_range_is_stub(ranges[i]) && ranges[i]->span.start < end; i++) {
            write_line(text, &written, ranges[i]->span.start, outer);
            write_line(text, &written, span_end(&ranges[i]->span), ranges[i]);
        }
        write_line(text, &written, end, outer);
    }
}

static void keep(void *range)
{
    (void)range;
}

/*
 * In perf a later load takes over the addresses of an earlier one. So a range that only got a new bound is loaded from
 * where it ended before, or it would hide its stubs. `open_ended` holds the last such range seen at each start.
 */
static uint64_t bytes_loaded_before(struct span_tree *open_ended, const struct code_range *range)
{
    if (!(range->flags & CODE_OPEN_ENDED) || code_range_is_stub(range))
        return 0;
    const struct code_range *earlier = span_tree_starting_at(open_ended, range->span.start);
    if (earlier)
        span_tree_remove(open_ended, &earlier->span);
    while (!span_tree_reserve(open_ended))
        allocate_draw_on_reserve();
    span_tree_insert(open_ended, (struct span *)&range->span);
    bool rebound = earlier && earlier->id == range->id && earlier->unloaded == range->loaded;
    return rebound ? MIN(earlier->span.size, range->span.size) : 0;
}

/* One load for each range. Some are of size 0, and are left out of the file. */
static struct jitdump_load *plan_loads(const struct code_snapshot *snapshot, uint32_t pid, int64_t wall_offset)
{
    struct jitdump_load *loads = allocate(snapshot->ranges.count * sizeof *loads);
    struct span_tree open_ended = {0};
    for (size_t i = 0; i < snapshot->ranges.count; i++) {
        const struct code_range *range = snapshot->ranges.items[i];
        uint64_t skipped = bytes_loaded_before(&open_ended, range);
        loads[i] = (struct jitdump_load){
            .pid = pid,
            .time = MAX(range->loaded - wall_offset, 0),
            .index = i + 1,
            .span = {range->span.start + skipped, MIN(range->span.size - skipped, JITDUMP_MAX_CODE_BYTES)},
            .description = code_range_description(range),
            .with_lines = skipped == 0,
        };
    }
    span_tree_clear(&open_ended, keep);
    return loads;
}

static void write_loads(uint8_t *bytes, struct jitdump_file *file, const struct code_snapshot *snapshot,
                        const struct jitdump_load *loads)
{
    uint64_t offset = JITDUMP_HEADER_BYTES;
    for (size_t i = 0; i < snapshot->ranges.count; i++) {
        const struct jitdump_load *load = &loads[i];
        if (load->span.size == 0)
            continue;
        jitdump_write_load(bytes + offset, load);
        offset += jitdump_load_size(load);
        struct code_copy copy = {load->span.start, offset, (uint32_t)load->span.size, snapshot->ranges.items[i]->id};
        memcpy(bytes + file->size + file->copy_count++ * sizeof copy, &copy, sizeof copy);
        offset += load->span.size;
    }
}

bool jitdump_export(struct jitdump_file *file, const struct code_snapshot *snapshot, uint32_t pid, int64_t wall_offset,
                    struct error *error)
{
    AUTO_FREE struct jitdump_load *loads = plan_loads(snapshot, pid, wall_offset);
    *file = (struct jitdump_file){.fd = -1, .size = JITDUMP_HEADER_BYTES};
    for (size_t i = 0; i < snapshot->ranges.count; i++)
        file->size += loads[i].span.size ? jitdump_load_size(&loads[i]) + loads[i].span.size : 0;
    if (file->size > LIMIT_JITDUMP_BYTES)
        return fail(error, ERROR_LIMIT, "the jitdump would be larger than %zu bytes", LIMIT_JITDUMP_BYTES);

    /* Allocated here, so that the pages count against the server's memory and not the host's. */
    size_t total = file->size + snapshot->ranges.count * sizeof(struct code_copy);
    file->fd = memfd_create("jitdump", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    bool made = file->fd >= 0 && fallocate(file->fd, 0, 0, (off_t)total) == 0 &&
                fcntl(file->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0;
    uint8_t *bytes = made ? mmap(NULL, total, PROT_READ | PROT_WRITE, MAP_SHARED, file->fd, 0) : MAP_FAILED;
    if (bytes == MAP_FAILED) {
        error_set(error, ERROR_SYSTEM, "cannot make room for the jitdump: %s", strerror(errno));
        if (file->fd >= 0)
            close(file->fd);
        file->fd = -1;
        return false;
    }
    jitdump_write_header(bytes, pid, time_now(CLOCK_MONOTONIC));
    write_loads(bytes, file, snapshot, loads);
    munmap(bytes, total);
    return true;
}

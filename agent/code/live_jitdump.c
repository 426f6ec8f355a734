#include "agent/code/live_jitdump.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/code/live_file.h"
#include "agent/settings.h"
#include "proto/perf_files.h"

static struct live_file file;
static void *marker = MAP_FAILED;
static uint64_t load_count;

bool live_jitdump_open(void)
{
    const char *folder = settings_variable("RINGSIDE_JITDUMP");
    if (!folder || !live_file_create(&file, folder, "jit-", ".dump"))
        return false;
    uint8_t header[JITDUMP_HEADER_BYTES];
    jitdump_write_header(header, (uint32_t)getpid(), time_now(CLOCK_MONOTONIC));
    file.active = live_file_append(&file, header, sizeof header);

    /* This mapping is how `perf record` learns of the file. */
    if (marker != MAP_FAILED)
        munmap(marker, sizeof header);
    marker = mmap(NULL, sizeof header, PROT_READ | PROT_EXEC, MAP_PRIVATE, file.fd.number, 0);
    if (marker == MAP_FAILED)
        settings_warn("perf will not find %.100s, which cannot be mapped executable: %s", file.path, strerror(errno));
    return file.active;
}

/* perf lets a later load take over the addresses of an earlier one, so nothing is ever unloaded. */
void live_jitdump_update(enum code_operation operation, const struct range *range, struct span before)
{
    if (!file.active || operation == CODE_UNLOAD)
        return;
    uint64_t skipped = operation == CODE_RESIZE ? MIN(before.size, range->span.size) : 0;
    struct jitdump_load load = {
        .pid = (uint32_t)getpid(),
        .time = time_now(CLOCK_MONOTONIC),
        .index = ++load_count,
        .span = {range->span.start + skipped, MIN(range->span.size - skipped, JITDUMP_MAX_CODE_BYTES)},
        .description = range_description(range),
        .with_lines = skipped == 0,
    };
    size_t size = jitdump_load_size(&load);
    AUTO_FREE uint8_t *records = load.span.size > 0 ? malloc(size) : NULL;
    if (!records)
        return;
    jitdump_write_load(records, &load);
    uint64_t start = file.size;
    /* Code that cannot be read stays as zeros. */
    if (live_file_append(&file, records, size) && live_file_resize(&file, file.size + load.span.size))
        live_file_write(&file, start + size, (const void *)(uintptr_t)load.span.start, load.span.size);
    else
        live_file_resize(&file, start);
}

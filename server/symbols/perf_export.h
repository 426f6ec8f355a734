/* A snapshot of generated code as files for Linux perf. These need no lock. */
#ifndef SERVER_SYMBOLS_PERF_EXPORT_H
#define SERVER_SYMBOLS_PERF_EXPORT_H

#include "server/base/buffer.h"
#include "server/base/error.h"
#include "server/symbols/code_snapshot.h"

/* No two lines overlap: where the snapshot has stubs, a block gets a line for each part that no stub covers. */
void perf_map_export(struct buffer *text, const struct code_snapshot *snapshot);

/* A memfd: the dump, with zeros for code, and after it a list of struct code_copy for the agent to fill them in. */
struct jitdump_file {
    int fd;
    uint64_t size;
    uint64_t copy_count;
};

/* For a snapshot of history. `wall_offset` turns its times into CLOCK_MONOTONIC. */
bool jitdump_export(struct jitdump_file *file, const struct code_snapshot *snapshot, uint32_t pid, int64_t wall_offset,
                    struct error *error);

#endif

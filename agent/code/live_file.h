/* A file that the agent keeps for perf, in a folder that other users may write to. The caller holds the code lock. */
#ifndef AGENT_CODE_LIVE_FILE_H
#define AGENT_CODE_LIVE_FILE_H

#include <limits.h>

#include "agent/host.h"

struct live_file {
    bool active;
    struct owned_fd fd;
    uint64_t size;
    char path[PATH_MAX];
};

/* With the agent's lock too. Starts `FOLDER/PREFIXpidSUFFIX` afresh; on failure it leaves a warning. */
bool live_file_create(struct live_file *file, const char *folder, const char *prefix, const char *suffix);

/* The kernel reads the bytes, so they may be unmapped. False unless all were written. */
bool live_file_write(struct live_file *file, uint64_t offset, const void *bytes, size_t size);

/* The file grows by `size`, or not at all: perf never meets half a record. */
bool live_file_append(struct live_file *file, const void *bytes, size_t size);

/* Grows the file by zeros, or shrinks it. */
bool live_file_resize(struct live_file *file, uint64_t size);

#endif

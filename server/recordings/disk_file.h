/* A file in the store that is being written. All of this waits for the disk, and is for any one thread at a time. */
#ifndef SERVER_RECORDINGS_DISK_FILE_H
#define SERVER_RECORDINGS_DISK_FILE_H

#include "server/base/buffer.h"
#include "server/base/error.h"

/* All zeros is closed. */
struct disk_file {
    char *path;
    int fd;
    uint64_t size;
    uint64_t allocated;
    uint64_t flushed;
};

/* Takes over `path`, and makes its folder. */
bool disk_file_create(struct disk_file *file, char *path, struct error *error);

/*
 * Writes all of the bytes or none, and counts them against the quota, without asking. It fails unless the disk also has
 * `reserve` more for this file, so that a disk that fills up leaves room to end the file properly.
 */
bool disk_file_append(struct disk_file *file, const struct buffer *bytes, uint64_t reserve, struct error *error);

/* With `sync` it returns when the disk has the file and its name. `error` may be NULL. */
bool disk_file_close(struct disk_file *file, bool sync, struct error *error);

#endif

/*
 * What the server and its symbolizer say to each other. A question is one packet on the symbolizer's standard input,
 * with the descriptors of the file and, if there is one, of the process's root folder. The reply, on its standard
 * output, is a u64 length, two strings (a warning and the build id), and then for each offset:
 *
 *     struct wire_symbol, the name, the linkage name, and for each frame: u32 line, the function, the file
 *
 * Strings end in a NUL, and an empty one is absent.
 */
#ifndef SERVER_NATIVE_WIRE_H
#define SERVER_NATIVE_WIRE_H

#include <sys/stat.h>

#include "proto/mappings.h"

#define WIRE_MAX_OFFSETS 2048

/* Tells whether a file has been written to. */
struct file_stamp {
    uint64_t size;
    uint64_t modified;
};

static inline struct file_stamp file_stamp_of(int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return (struct file_stamp){0};
    return (struct file_stamp){(uint64_t)status.st_size,
                               (uint64_t)status.st_mtim.tv_sec * SECOND + (uint64_t)status.st_mtim.tv_nsec};
}

static inline bool file_stamps_equal(struct file_stamp a, struct file_stamp b)
{
    return a.size == b.size && a.modified == b.modified;
}

struct wire_question {
    uint64_t file_serial;
    uint64_t root_serial;
    struct file_stamp stamp;
    uint32_t skip_dwarf;
    uint32_t count;
    char path[PATH_MAX];
    uint64_t offsets[WIRE_MAX_OFFSETS]; /* in the file */
};

struct wire_symbol {
    uint64_t address; /* as the file counts them */
    uint64_t offset;  /* from the function's start */
    uint64_t size;
    uint32_t has_address;
    uint32_t frame_count;
};

#endif

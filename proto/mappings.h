/* A process's mappings of executable files, as /proc tells them. No allocation, and no cancellation point. */
#ifndef PROTO_MAPPINGS_H
#define PROTO_MAPPINGS_H

#include <limits.h>

#include "proto/basics.h"

#define VDSO_PATH "[vdso]"

enum mapping_flag {
    MAPPING_DELETED = 1 << 0,   /* its path no longer leads to it */
    MAPPING_PERMANENT = 1 << 1, /* loaded with the program, and so never unloaded */
};

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    uint64_t device;
    uint64_t inode;
    uint64_t flags;
    char path[PATH_MAX];
};

/* All zeros is a reader at the start of the file. */
struct mapping_reader {
    size_t next;
    size_t length;
    bool in_long_line;
    char text[2 * PATH_MAX];
};

/* Reads on in a `maps` file. Returns 1 with the next mapping, 0 at the end, or a negative errno. */
int mapping_read(struct mapping_reader *reader, int maps, struct mapping *mapping);

/* An O_PATH descriptor of the very file that is mapped, or -1. `folder` is the process's in /proc. */
int mapping_find_file(int folder, const struct mapping *mapping);

/* Opens for reading what an O_PATH descriptor stands for. */
int reopen_for_reading(int fd);

#endif

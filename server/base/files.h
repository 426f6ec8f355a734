/* Folders and socket files that the server makes. */
#ifndef SERVER_BASE_FILES_H
#define SERVER_BASE_FILES_H

#include <sys/stat.h>

#include "server/base/buffer.h"
#include "server/base/error.h"

/* Makes the folder that `path` is in, and those above it. */
bool files_make_parents(const char *path, mode_t mode, struct error *error);

/* The same, for a default path under /tmp, where another user could have made the folder first. */
bool files_make_private_parent(const char *path, struct error *error);

/*
 * Returns a listening socket of that type, or -1. A socket file that nobody listens on is replaced; a live one, and
 * any other kind of file, is an error.
 */
int files_listen(const char *path, int type, mode_t mode, struct error *error);

/* Appends a regular file of at most `limit` bytes. The error is ERROR_NOT_FOUND if there is none. */
bool files_read_small(const char *path, size_t limit, struct buffer *text, struct error *error);

/* The size of a memfd that is safe to map, or -1. */
int64_t files_sealed_size(int memfd);

static inline bool files_are_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

#endif

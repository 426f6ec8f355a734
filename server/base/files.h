/* Folders and socket files that the server makes. */
#ifndef SERVER_BASE_FILES_H
#define SERVER_BASE_FILES_H

#include <sys/types.h>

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

#endif

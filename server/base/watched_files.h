/* Files that are read again when they are written or replaced. For the loop's thread. */
#ifndef SERVER_BASE_WATCHED_FILES_H
#define SERVER_BASE_WATCHED_FILES_H

#include "proto/basics.h"

/* The file may be half written, and there will be another call when it is whole. */
typedef void file_changed(void);

/* These take the place of the paths that `changed` had. Keeps the paths; NULL ones are ignored. */
void watched_files_set(file_changed *changed, const char *const *paths, size_t count);

/* Acts now on the changes that the loop has yet to see. It does not touch the disk unless there are any. */
void watched_files_poll(void);

void watched_files_close(void);

#endif

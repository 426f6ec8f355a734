/* Hearing of changes to files, through one inotify instance, since a user may have only a few. Needs the state lock. */
#ifndef SERVER_ATTACH_FILE_WATCH_H
#define SERVER_ATTACH_FILE_WATCH_H

#include "server/base/loop.h"

/* Set the first two. All zeros is a watch that is stopped. */
struct file_watch {
    uv_async_t *signal; /* is sent on each change */
    const char *name;   /* for a folder: the one entry that matters */
    int number;
    LIST_ENTRY(file_watch) entry;
};

/* For the loop's thread, before a watch is first started. */
void file_watches_open(void);

/* Watches the open file or folder, in place of what it watched before. False, with errno, if it cannot. */
bool file_watch_start(struct file_watch *watch, int fd);
void file_watch_stop(struct file_watch *watch);

/* For the loop's thread, once all are stopped. */
void file_watches_close(void);

#endif

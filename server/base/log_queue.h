/* Lines on their way to standard error, and the thread that waits for it so that no other must. For log.c. */
#ifndef SERVER_BASE_LOG_QUEUE_H
#define SERVER_BASE_LOG_QUEUE_H

#include "proto/basics.h"

/*
 * Starts the thread, which calls `tend` whenever it has written all. That may add lines, and returns when it wants to
 * be called again, on CLOCK_MONOTONIC, or 0.
 */
bool log_queue_open(int64_t (*tend)(void));

/* Adds all of the texts, which end in NULL, or else none if the queue would then hold more than `most` bytes. */
bool log_queue_add(const char *const *texts, size_t most);

/* Has `tend` called soon. */
void log_queue_wake(void);

/* Waits until it is empty, or until standard error has taken nothing for a second. */
void log_queue_flush(void);

#endif

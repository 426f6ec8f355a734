/*
 * The code maps of some processes as they are at one moment, to be written to a file later. Adding and releasing need
 * the state lock. Writing does not, so draining goes on while a large map is written.
 */
#ifndef SERVER_RECORDINGS_CODE_CAPTURE_H
#define SERVER_RECORDINGS_CODE_CAPTURE_H

#include "server/processes/process.h"
#include "server/recordings/format/file_writer.h"
#include "server/symbols/code_snapshot.h"

/* All zeros is empty. */
struct code_capture {
    ARRAY_OF(struct captured_map {
        struct process *process;
        struct code_snapshot snapshot; /* the ranges that were loaded, and then those that had been */
        size_t loaded_count;
        struct buffer journal;
    })
    maps;
    size_t next_map;
    size_t ranges_written;
};

/* Ranges that were unloaded before `since` are left out. */
void code_capture_add(struct code_capture *capture, struct process *process, int64_t since);

/* Writes about a megabyte. False if nothing was left. */
bool code_capture_write(struct code_capture *capture, struct file_writer *writer);

void code_capture_release(struct code_capture *capture);

#endif

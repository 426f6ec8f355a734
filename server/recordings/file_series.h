/*
 * The numbered files of a session that records: the one that is being written, and the rules by which old ones give
 * way. For the recorder's thread, with no lock; all of it waits for the disk.
 */
#ifndef SERVER_RECORDINGS_FILE_SERIES_H
#define SERVER_RECORDINGS_FILE_SERIES_H

#include "server/recordings/disk_file.h"
#include "server/recordings/format/file_writer.h"
#include "server/recordings/recording.h"

struct file_series {
    struct id id;
    struct recording *recording;
    uint64_t max_bytes;
    uint64_t rotate_bytes;
    bool overwrite;

    uint64_t number;
    struct file_writer writer;
    struct disk_file file;
    struct segment *segment;
    uint64_t opening_bytes; /* of the code map that the file begins with; the caller sets it */
    bool lacks_code;        /* the caller sets it too, if code could not be committed; the file then says so */

    /* Of the records on the disk. */
    uint64_t end_seq;
    uint64_t records;
    uint64_t events;
    uint64_t lost;

    /* Once it has failed it takes no more records. `error` is empty if it has only reached `max_bytes`. */
    const char *failure; /* the session's reason */
    struct error error;
};

/* Begins the next file. Fill `writer`, and commit. */
bool file_series_begin(struct file_series *series);

/* Puts the writer's finished blocks on the disk, where readers find them. */
bool file_series_commit(struct file_series *series);

/*
 * The same for the stacks, names and code of records that are on the disk. They may pass `max_bytes`, which ends the
 * series, and are still taken after that.
 */
bool file_series_commit_details(struct file_series *series);

/* Whether the file has reached its size. */
bool file_series_is_due(const struct file_series *series);

/* Ends the file, also after a failure. With `last` it waits until the disk has it. */
void file_series_end(struct file_series *series, const struct buffer *session_json, bool last);

#endif

/* Makes the bytes of one file, and leaves it to the caller where they go. For any one thread at a time. */
#ifndef SERVER_RECORDINGS_FORMAT_FILE_WRITER_H
#define SERVER_RECORDINGS_FORMAT_FILE_WRITER_H

#include "server/processes/type_table.h"
#include "server/recordings/format/definitions.h"
#include "server/recordings/format/records.h"

struct file_writer {
    struct buffer out;   /* whole blocks that the caller has yet to take */
    uint64_t taken;      /* the bytes before those */
    struct buffer index; /* for each block so far, its offset and its head */
    size_t index_taken;  /* how much of that is of blocks that were taken */
    uint64_t file_id;
    struct definitions defined;
    uint64_t next_seq; /* after the last record that was added or omitted */

    /* The rest is its own. */
    struct records_encoder *encoder;
    ZSTD_CCtx *compressor;
    struct block_body body;
    struct buffer definitions; /* all of the processes and types, which are written once more at the end */
    size_t definitions_written;
    size_t definitions_taken;
    struct type_table type_numbers;
    void *process_tree;
    ARRAY_OF(struct written_process *) processes;
    struct written_process *last_process;
};

/* `block_bytes` is as for records_encoder_create. */
void file_writer_open(struct file_writer *writer, size_t block_bytes);
void file_writer_free(struct file_writer *writer);

/*
 * Adds up to `*records` from the stretch's start, of which the first has that `seq`; what lies between it and the last
 * is a gap. It stops early at the end of a block. Sets `*records`, and returns their bytes.
 */
size_t file_writer_add(struct file_writer *writer, uint64_t seq, const struct log_stretch *stretch, uint64_t *records);

/* Ends the block of records, if one has begun. */
void file_writer_end_records(struct file_writer *writer);

/* The records from `seq` on are left out on purpose, and are no gap. */
void file_writer_omit(struct file_writer *writer, uint64_t seq, uint64_t count);

void file_writer_put_session(struct file_writer *writer, const struct buffer *json);
void file_writer_put_code(struct file_writer *writer, struct origin *origin, const struct buffer *journal);

/*
 * Ends the block of records, and writes new thread names and the stacks that have their names. With `wait` it awaits
 * the others. Returns whether any are left.
 */
bool file_writer_flush(struct file_writer *writer, bool wait);

/* After a flush: writes the file's last blocks. */
void file_writer_close(struct file_writer *writer, const struct buffer *session_json);

/* What file_writer_close will write besides the session's JSON, at most. */
size_t file_writer_closing_bytes(const struct file_writer *writer);

/* The caller has stored `out`; or else it could not, and those blocks are as if they had never been written. */
void file_writer_take(struct file_writer *writer);
void file_writer_retract(struct file_writer *writer);

/* The next entry of an index. False at its end; `reader->failed` says if that came too soon. */
bool index_next(struct byte_reader *reader, uint64_t *offset, struct block_head *head);

#endif

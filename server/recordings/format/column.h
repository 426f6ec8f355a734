/*
 * A column of 64-bit numbers, laid out for zstd: as they are or as differences, and then all their first bytes, all
 * their second bytes, and so on, as far as any of them reaches. Any thread.
 */
#ifndef SERVER_RECORDINGS_FORMAT_COLUMN_H
#define SERVER_RECORDINGS_FORMAT_COLUMN_H

#include "server/recordings/format/block.h"

/* `scratch` has room for `count`. */
void column_write(struct block_body *body, const uint64_t *values, size_t count, uint64_t *scratch);

/* A column of any length whose numbers are all the same. */
void column_write_constant(struct block_body *body, uint64_t value);

/* On failure `reader->failed` is set, and `values` are not. */
void column_read(struct byte_reader *reader, uint64_t *values, size_t count);

/* Marks a seam if so much has been written since the last that one pays. */
void column_mark_seam(struct block_body *body);

#endif

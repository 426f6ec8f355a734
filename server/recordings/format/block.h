/*
 * The framing of a recording's file: a preamble, and then checksummed blocks that can be found again after damage.
 * docs/recording-format.md specifies all of this folder, and what is released of it can never change. Any thread.
 */
#ifndef SERVER_RECORDINGS_FORMAT_BLOCK_H
#define SERVER_RECORDINGS_FORMAT_BLOCK_H

#include <zstd.h>

#include "proto/bytes.h"
#include "server/base/allocate.h"
#include "server/base/buffer.h"

#define RECORDING_VERSION 1
#define RECORDING_SUFFIX ".ringside"

#define PREAMBLE_BYTES 24

#define BLOCK_MARKER "\xb5RB\x01"
#define BLOCK_MARKER_BYTES 4
#define BLOCK_HEADER_BYTES 32
#define BLOCK_MAX_HEAD_BYTES (BLOCK_HEADER_BYTES + UINT8_MAX) /* the head is the header and the label */
#define BLOCK_MAX_BODY_BYTES (16 * MIB)
#define END_BLOCK_BYTES (BLOCK_HEADER_BYTES + 8)

/* So that no sum of two overflows. */
#define RECORDING_MAX_SEQ (UINT64_C(1) << 62)

enum block_kind {
    BLOCK_SESSION = 1,
    BLOCK_DEFINITIONS = 2,
    BLOCK_RECORDS = 3,
    BLOCK_STACKS = 4,
    BLOCK_CODE = 5,
    BLOCK_INDEX = 6,
    BLOCK_END = 7,
};

/* What is known of a block without its body. */
union block_label {
    struct records_label {
        uint64_t first_seq;
        uint64_t end_seq;
        int64_t earliest; /* with no records, later than `latest` */
        int64_t latest;
        uint64_t events;
        uint64_t lost;
    } records;
    uint64_t process;      /* BLOCK_STACKS and BLOCK_CODE */
    uint64_t index_offset; /* BLOCK_END */
};

struct block_head {
    uint16_t kind;
    uint8_t codec;
    uint16_t head_bytes;
    uint32_t stored_bytes;
    uint32_t body_bytes;
    uint32_t checksum;
    uint64_t file_id;
    union block_label label;
};

static inline uint64_t block_bytes(const struct block_head *head)
{
    return (uint64_t)head->head_bytes + head->stored_bytes;
}

void preamble_write(struct buffer *out, uint64_t file_id);

/* False unless the bytes begin with a sound preamble, of whichever version. */
bool preamble_read(const uint8_t *bytes, size_t size, uint32_t *version, uint64_t *file_id);

/* A body, with the places where its statistics change. zstd does far better when it starts afresh there. */
struct block_body {
    struct buffer bytes;
    ARRAY_OF(size_t) seams;
};

void block_body_free(struct block_body *body);

/* Appends a block, and returns the length of its head. Of `head` it uses the kind, the file's id and the label. */
size_t block_write(struct buffer *out, ZSTD_CCtx **compressor, const struct block_head *head,
                   const struct block_body *body);

/* False unless the bytes begin with a sound head. */
bool block_read_head(const uint8_t *bytes, size_t size, struct block_head *head);

bool block_is_intact(const struct block_head *head, const uint8_t *stored);

/* Replaces what `body` held. False if the stored bytes are not what the head says. */
bool block_unpack(struct buffer *body, ZSTD_DCtx **decompressor, const struct block_head *head, const uint8_t *stored);

#endif

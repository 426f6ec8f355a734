/* The frame of a collection's file: its signature, and blocks. docs/collection-format.md is the specification. */
#ifndef SERVER_COLLECTIONS_BLOCK_H
#define SERVER_COLLECTIONS_BLOCK_H

#include <zstd.h>

#include "server/base/buffer.h"
#include "server/collections/context.h"

#define COLLECTION_SIGNATURE "\x89RSC\r\n\x1a\n"
#define COLLECTION_VERSION 1
#define BLOCK_MARKER "\xb1RSblock"
#define BLOCK_MAX_BYTES (512 * MIB) /* before and after compression */

enum block_kind {
    BLOCK_CONTEXTS = 1, /* each a u32 size, and its parts */
    BLOCK_FILE = 2,     /* the contents of one side file */
    BLOCK_NAMES = 3,    /* of contexts, again, so that those which are lost can be named */
    BLOCK_INDEX = 4,    /* a struct index_entry for each block of the kinds above; after that of a file, its digest */
    BLOCK_END = 5,      /* struct collection_end, never compressed */
};

enum block_compression {
    COMPRESSION_NONE,
    COMPRESSION_ZSTD,
};

/* These structs have no padding, and every processor that Ringside runs on is little-endian. */
struct collection_header {
    char signature[8];
    uint32_t version;
    uint32_t checksum; /* of the members above */
};

struct block_header {
    char marker[8];
    uint16_t kind;
    uint16_t compression;
    uint32_t stored_size;
    uint32_t size;
    uint32_t count; /* of contexts or names... */
    uint64_t first; /* ...and the number of the first */
    uint32_t stored_checksum;
    uint32_t checksum; /* of the members above */
};

struct index_entry {
    uint32_t kind;
    uint32_t count;
    uint64_t first;
    uint64_t offset;
};

struct collection_end {
    uint64_t index_offset;
    uint64_t contexts;
    uint64_t dropped; /* compilations that never reached the file */
};

struct collection_header collection_header_make(void);
bool collection_header_is_intact(const struct collection_header *header);

/* Appends a block to `out`. `header` gives its kind, count and first. With no compressor it is stored as it is. */
void block_encode(struct buffer *out, struct block_header header, struct slice contents, ZSTD_CCtx *compressor);

/* Whether there is a sound header at that offset. */
bool block_read_header(int fd, uint64_t offset, struct block_header *header);

/* What reading needs between blocks. All zeros is ready. */
struct block_decoder {
    ZSTD_DCtx *decompressor;
    struct buffer stored;
};

/* Replaces `contents`. Returns NULL, or what is wrong with the block. */
const char *block_read(struct block_decoder *decoder, int fd, uint64_t offset, struct block_header *header,
                       struct buffer *contents);
void block_decoder_free(struct block_decoder *decoder);

static inline struct slice slice_of(const struct buffer *buffer)
{
    return (struct slice){(const uint8_t *)buffer->bytes, buffer->length};
}

#endif

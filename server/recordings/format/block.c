#include "server/recordings/format/block.h"

#include <zlib.h>

/* The high bit, the line ends and the DOS end-of-file mark show a transfer that took the file for text. */
static const char magic[8] = "\x89RSD\r\n\x1a\n";

enum codec {
    CODEC_NONE,
    CODEC_ZSTD,
};

#define COMPRESSION_LEVEL 1
#define WORTH_COMPRESSING 64
#define HEAD_CHECKSUM_OFFSET 28

static uint32_t checksum_of(uint32_t so_far, const void *bytes, size_t size)
{
    return size ? (uint32_t)crc32_z(so_far, bytes, size) : so_far;
}

void preamble_write(struct buffer *out, uint64_t file_id)
{
    uint8_t bytes[PREAMBLE_BYTES];
    uint8_t *at = put_number(put_number(put_bytes(bytes, magic, sizeof magic), RECORDING_VERSION, 4), file_id, 8);
    put_number(at, checksum_of(0, bytes, PREAMBLE_BYTES - 4), 4);
    buffer_append(out, bytes, sizeof bytes);
}

bool preamble_read(const uint8_t *bytes, size_t size, uint32_t *version, uint64_t *file_id)
{
    if (size < PREAMBLE_BYTES || memcmp(bytes, magic, sizeof magic) != 0)
        return false;
    struct byte_reader reader = byte_reader_of(bytes + sizeof magic, PREAMBLE_BYTES - sizeof magic);
    *version = (uint32_t)read_number(&reader, 4);
    *file_id = read_number(&reader, 8);
    return read_number(&reader, 4) == checksum_of(0, bytes, PREAMBLE_BYTES - 4);
}

void block_body_free(struct block_body *body)
{
    buffer_free(&body->bytes);
    free(body->seams.items);
}

/* A label is a row of 64-bit numbers. */
static size_t label_bytes_of(unsigned kind)
{
    _Static_assert(sizeof(struct records_label) == 48, "the label is stored as it lies in memory");
    if (kind == BLOCK_RECORDS)
        return sizeof(struct records_label);
    return kind == BLOCK_STACKS || kind == BLOCK_CODE || kind == BLOCK_END ? sizeof(uint64_t) : 0;
}

static uint32_t head_checksum(const uint8_t *head, size_t label_bytes)
{
    return checksum_of(checksum_of(0, head, HEAD_CHECKSUM_OFFSET), head + BLOCK_HEADER_BYTES, label_bytes);
}

/* False unless it comes out smaller than the body, which is the size of `out`. */
static bool compress_body(ZSTD_outBuffer *out, ZSTD_CCtx **compressor, const struct block_body *body)
{
    while (!*compressor && !(*compressor = ZSTD_createCCtx()))
        allocate_draw_on_reserve();
    ZSTD_CCtx_reset(*compressor, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(*compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setPledgedSrcSize(*compressor, body->bytes.length);
    ZSTD_inBuffer in = {body->bytes.bytes, 0, 0};
    for (size_t i = 0; i <= body->seams.count; i++) {
        bool last = i == body->seams.count;
        in.size = last ? body->bytes.length : body->seams.items[i];
        if (ZSTD_compressStream2(*compressor, out, &in, last ? ZSTD_e_end : ZSTD_e_flush) != 0)
            return false;
    }
    return out->pos < out->size;
}

size_t block_write(struct buffer *out, ZSTD_CCtx **compressor, const struct block_head *head,
                   const struct block_body *body)
{
    size_t label_bytes = label_bytes_of(head->kind), head_bytes = BLOCK_HEADER_BYTES + label_bytes;
    size_t body_bytes = body->bytes.length;
    uint8_t *start = (uint8_t *)buffer_reserve(out, head_bytes + body_bytes);
    ZSTD_outBuffer stored = {start + head_bytes, body_bytes, 0};
    bool compressed = body_bytes >= WORTH_COMPRESSING && compress_body(&stored, compressor, body);
    if (!compressed && body_bytes > 0)
        memcpy(stored.dst, body->bytes.bytes, body_bytes);
    size_t stored_bytes = compressed ? stored.pos : body_bytes;

    uint8_t *at = put_number(put_bytes(start, BLOCK_MARKER, BLOCK_MARKER_BYTES), head->kind, 2);
    at = put_number(put_number(at, compressed ? CODEC_ZSTD : CODEC_NONE, 1), label_bytes, 1);
    at = put_number(put_number(at, stored_bytes, 4), body_bytes, 4);
    at = put_number(put_number(at, head->file_id, 8), checksum_of(0, stored.dst, stored_bytes), 4);
    memcpy(start + BLOCK_HEADER_BYTES, &head->label, label_bytes);
    put_number(at, head_checksum(start, label_bytes), 4);
    out->length += head_bytes + stored_bytes;
    return head_bytes;
}

bool block_read_head(const uint8_t *bytes, size_t size, struct block_head *head)
{
    if (size < BLOCK_HEADER_BYTES || memcmp(bytes, BLOCK_MARKER, BLOCK_MARKER_BYTES) != 0)
        return false;
    struct byte_reader reader = byte_reader_of(bytes + BLOCK_MARKER_BYTES, size - BLOCK_MARKER_BYTES);
    *head = (struct block_head){.kind = (uint16_t)read_number(&reader, 2)};
    head->codec = (uint8_t)read_number(&reader, 1);
    size_t label_bytes = read_number(&reader, 1);
    head->head_bytes = (uint16_t)(BLOCK_HEADER_BYTES + label_bytes);
    head->stored_bytes = (uint32_t)read_number(&reader, 4);
    head->body_bytes = (uint32_t)read_number(&reader, 4);
    head->file_id = read_number(&reader, 8);
    head->checksum = (uint32_t)read_number(&reader, 4);
    uint64_t checksum = read_number(&reader, 4);
    const void *label = read_bytes(&reader, label_bytes);
    if (!label || checksum != head_checksum(bytes, label_bytes) || label_bytes < label_bytes_of(head->kind))
        return false;
    memcpy(&head->label, label, label_bytes_of(head->kind));
    return head->stored_bytes <= BLOCK_MAX_BODY_BYTES && head->body_bytes <= BLOCK_MAX_BODY_BYTES;
}

bool block_is_intact(const struct block_head *head, const uint8_t *stored)
{
    return checksum_of(0, stored, head->stored_bytes) == head->checksum;
}

bool block_unpack(struct buffer *body, ZSTD_DCtx **decompressor, const struct block_head *head, const uint8_t *stored)
{
    body->length = 0;
    char *bytes = buffer_reserve(body, head->body_bytes);
    if (head->codec == CODEC_NONE && head->stored_bytes == head->body_bytes) {
        memcpy(bytes, stored, head->body_bytes);
    } else {
        while (!*decompressor && !(*decompressor = ZSTD_createDCtx()))
            allocate_draw_on_reserve();
        if (head->codec != CODEC_ZSTD ||
            ZSTD_decompressDCtx(*decompressor, bytes, head->body_bytes, stored, head->stored_bytes) != head->body_bytes)
            return false;
    }
    body->length = head->body_bytes;
    return true;
}

#include "server/collections/block.h"

#include <unistd.h>
#include <zlib.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the file's numbers are stored as they lie in memory");
_Static_assert(sizeof(struct block_header) == 40 && sizeof(struct index_entry) == 24, "the format is fixed");

static uint32_t checksum_of(const void *bytes, size_t size)
{
    return (uint32_t)crc32_z(0, bytes, size);
}

struct collection_header collection_header_make(void)
{
    struct collection_header header = {.version = COLLECTION_VERSION};
    memcpy(header.signature, COLLECTION_SIGNATURE, sizeof header.signature);
    header.checksum = checksum_of(&header, offsetof(struct collection_header, checksum));
    return header;
}

bool collection_header_is_intact(const struct collection_header *header)
{
    return memcmp(header->signature, COLLECTION_SIGNATURE, sizeof header->signature) == 0 &&
           header->checksum == checksum_of(header, offsetof(struct collection_header, checksum));
}

void block_encode(struct buffer *out, struct block_header header, struct slice contents, ZSTD_CCtx *compressor)
{
    size_t room = ZSTD_compressBound(contents.size);
    char *start = buffer_reserve(out, sizeof header + room), *stored = start + sizeof header;
    size_t size = compressor ? ZSTD_compress2(compressor, stored, room, contents.bytes, contents.size) : contents.size;
    header.compression = !ZSTD_isError(size) && size < contents.size ? COMPRESSION_ZSTD : COMPRESSION_NONE;
    if (header.compression == COMPRESSION_NONE && (size = contents.size) > 0)
        memcpy(stored, contents.bytes, size);

    memcpy(header.marker, BLOCK_MARKER, sizeof header.marker);
    header.size = (uint32_t)contents.size;
    header.stored_size = (uint32_t)size;
    header.stored_checksum = checksum_of(stored, size);
    header.checksum = checksum_of(&header, offsetof(struct block_header, checksum));
    memcpy(start, &header, sizeof header);
    buffer_end_at(out, stored + size);
}

bool block_read_header(int fd, uint64_t offset, struct block_header *header)
{
    return offset <= INT64_MAX && pread(fd, header, sizeof *header, (off_t)offset) == sizeof *header &&
           memcmp(header->marker, BLOCK_MARKER, sizeof header->marker) == 0 &&
           header->checksum == checksum_of(header, offsetof(struct block_header, checksum)) &&
           header->size <= BLOCK_MAX_BYTES && header->stored_size <= BLOCK_MAX_BYTES;
}

static const char *decompress(struct block_decoder *decoder, const struct block_header *header, struct buffer *contents)
{
    if (header->compression != COMPRESSION_ZSTD)
        return "it is compressed in a way that this version does not know";
    while (!decoder->decompressor && !(decoder->decompressor = ZSTD_createDCtx()))
        allocate_draw_on_reserve();
    if (ZSTD_getFrameContentSize(decoder->stored.bytes, header->stored_size) != header->size ||
        ZSTD_decompressDCtx(decoder->decompressor, buffer_reserve(contents, header->size), header->size,
                            decoder->stored.bytes, header->stored_size) != header->size)
        return "its block does not decompress";
    contents->length = header->size;
    return NULL;
}

const char *block_read(struct block_decoder *decoder, int fd, uint64_t offset, struct block_header *header,
                       struct buffer *contents)
{
    contents->length = 0;
    if (!block_read_header(fd, offset, header))
        return "its block's header is damaged";
    bool is_plain = header->compression == COMPRESSION_NONE;
    char *stored = buffer_reserve(is_plain ? contents : &decoder->stored, header->stored_size);
    if (pread(fd, stored, header->stored_size, (off_t)(offset + sizeof *header)) != header->stored_size)
        return "its block is cut short";
    if (header->stored_checksum != checksum_of(stored, header->stored_size))
        return "its block fails its checksum";
    if (!is_plain)
        return decompress(decoder, header, contents);
    contents->length = header->stored_size;
    return NULL;
}

void block_decoder_free(struct block_decoder *decoder)
{
    ZSTD_freeDCtx(decoder->decompressor);
    buffer_free(&decoder->stored);
}

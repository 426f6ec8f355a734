#include "server/collections/writer.h"

#include <errno.h>
#include <unistd.h>

/* A block is what one damaged byte costs, and what must be decompressed to open one context. */
#define BLOCK_TARGET_BYTES (128 * KIB)
#define BLOCK_TARGET_CONTEXTS 64
#define NAMES_PER_BLOCK 1024
#define STORED_NAME_BYTES 255

/* Every replay decompresses every context, and few long matches are the quickest to undo. Side files are read once. */
#define CONTEXT_LEVEL (-1)
#define CONTEXT_MIN_MATCH 7

static void write_out(struct collection_writer *writer, const char *bytes, size_t size)
{
    while (size > 0 && !writer->error) {
        ssize_t written = write(writer->fd, bytes, size);
        if (written < 0 && errno != EINTR)
            writer->error = errno;
        written = MAX(written, 0);
        writer->bytes += (size_t)written;
        bytes += written;
        size -= (size_t)written;
    }
}

static void write_block(struct collection_writer *writer, struct block_header header, struct slice contents)
{
    if (contents.size > BLOCK_MAX_BYTES && !writer->error)
        writer->error = EFBIG;
    if (header.kind < BLOCK_INDEX) {
        struct index_entry entry = {header.kind, header.count, header.first, writer->bytes};
        buffer_append(&writer->index, &entry, sizeof entry);
    }
    bool holds_contexts = header.kind == BLOCK_CONTEXTS;
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, holds_contexts ? CONTEXT_LEVEL : 0);
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_minMatch, holds_contexts ? CONTEXT_MIN_MATCH : 0);
    writer->encoded.length = 0;
    block_encode(&writer->encoded, header, contents, header.kind == BLOCK_END ? NULL : writer->compressor);
    write_out(writer, writer->encoded.bytes, writer->encoded.length);
}

static void write_pending(struct collection_writer *writer, enum block_kind kind, struct pending_block *pending)
{
    if (pending->count == 0)
        return;
    struct block_header header = {
        .kind = kind, .count = pending->count, .first = writer->contexts - pending->count + 1};
    write_block(writer, header, slice_of(&pending->contents));
    pending->contents.length = pending->count = 0;
}

void collection_writer_open(struct collection_writer *writer, int fd)
{
    *writer = (struct collection_writer){.fd = fd};
    while (!(writer->compressor = ZSTD_createCCtx()))
        allocate_draw_on_reserve();
    struct collection_header header = collection_header_make();
    write_out(writer, (const char *)&header, sizeof header);
}

void collection_writer_add_file(struct collection_writer *writer, const struct digest *digest, struct slice contents)
{
    if (!digest_set_add(&writer->stored_files, digest))
        return;
    write_block(writer, (struct block_header){.kind = BLOCK_FILE}, contents);
    buffer_append(&writer->index, digest, sizeof *digest);
    writer->side_files++;
}

void collection_writer_flush(struct collection_writer *writer)
{
    write_pending(writer, BLOCK_CONTEXTS, &writer->pending_contexts);
}

void collection_writer_add(struct collection_writer *writer, const char *name, struct slice parts)
{
    struct pending_block *contexts = &writer->pending_contexts, *names = &writer->pending_names;
    buffer_append(&contexts->contents, &(uint32_t){(uint32_t)parts.size}, sizeof(uint32_t));
    buffer_append(&contexts->contents, parts.bytes, parts.size);
    buffer_append(&names->contents, name, strnlen(name, STORED_NAME_BYTES));
    buffer_append(&names->contents, "", 1);
    contexts->count++;
    names->count++;
    writer->contexts++;
    if (contexts->count == BLOCK_TARGET_CONTEXTS || contexts->contents.length >= BLOCK_TARGET_BYTES)
        collection_writer_flush(writer);
    if (names->count == NAMES_PER_BLOCK)
        write_pending(writer, BLOCK_NAMES, names);
}

int collection_writer_close(struct collection_writer *writer, uint64_t dropped)
{
    collection_writer_flush(writer);
    write_pending(writer, BLOCK_NAMES, &writer->pending_names);
    struct collection_end end = {writer->bytes, writer->contexts, dropped};
    write_block(writer, (struct block_header){.kind = BLOCK_INDEX}, slice_of(&writer->index));
    write_block(writer, (struct block_header){.kind = BLOCK_END}, (struct slice){(const uint8_t *)&end, sizeof end});

    ZSTD_freeCCtx(writer->compressor);
    digest_set_free(&writer->stored_files);
    buffer_free(&writer->encoded);
    buffer_free(&writer->index);
    buffer_free(&writer->pending_contexts.contents);
    buffer_free(&writer->pending_names.contents);
    return writer->error;
}

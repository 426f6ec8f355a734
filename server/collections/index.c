#include "server/collections/index.h"

#include <sys/stat.h>
#include <unistd.h>

#include "server/base/limits.h"
#include "server/collections/digest_set.h"

#define SEARCH_WINDOW (16 * KIB)

struct loading {
    struct collection_index *index;
    int fd;
    struct block_decoder decoder;
    struct block_header header;
    struct buffer contents;
};

static const char *read_block(struct loading *loading, uint64_t offset)
{
    return block_read(&loading->decoder, loading->fd, offset, &loading->header, &loading->contents);
}

/* False if its numbers make no sense after those before. */
static bool add_entry(struct collection_index *index, struct index_entry entry)
{
    if (entry.kind != BLOCK_CONTEXTS && entry.kind != BLOCK_NAMES)
        return true;
    block_list *blocks = entry.kind == BLOCK_CONTEXTS ? &index->context_blocks : &index->name_blocks;
    struct index_entry last = blocks->count > 0 ? blocks->items[blocks->count - 1] : (struct index_entry){.first = 1};
    if (entry.count == 0 || entry.count > LIMIT_COLLECTION_BLOCK_CONTEXTS || entry.first < last.first + last.count ||
        entry.first > LIMIT_COLLECTION_CONTEXTS)
        return false;
    ARRAY_APPEND(blocks, entry);
    index->contexts = MAX(index->contexts, entry.first + entry.count - 1);
    return true;
}

static bool read_end(struct loading *loading, uint64_t offset, struct collection_end *end)
{
    if (read_block(loading, offset) || loading->header.kind != BLOCK_END || loading->contents.length != sizeof *end)
        return false;
    memcpy(end, loading->contents.bytes, sizeof *end);
    if (end->contexts > LIMIT_COLLECTION_CONTEXTS)
        return false;
    loading->index->contexts = MAX(loading->index->contexts, end->contexts);
    loading->index->dropped = end->dropped;
    return true;
}

static bool read_index(struct loading *loading, const struct collection_end *end, uint64_t end_offset)
{
    if (read_block(loading, end->index_offset) || loading->header.kind != BLOCK_INDEX ||
        end->index_offset + sizeof loading->header + loading->header.stored_size != end_offset)
        return false;
    struct byte_reader reader = byte_reader_of(loading->contents.bytes, loading->contents.length);
    while (reader.left > 0) {
        struct index_entry entry;
        const void *bytes = read_bytes(&reader, sizeof entry);
        if (!bytes || !add_entry(loading->index, *(struct index_entry *)memcpy(&entry, bytes, sizeof entry)))
            return false;
        const struct digest *digest = entry.kind == BLOCK_FILE ? read_bytes(&reader, sizeof *digest) : NULL;
        if (digest)
            ARRAY_APPEND(&loading->index->files, ((struct file_entry){*digest, entry.offset}));
    }
    return !reader.failed;
}

/* ---- With no index ---- */

/* The offset of the first sound header at or after `offset`, or the file's size. */
static uint64_t find_header(struct loading *loading, uint64_t offset)
{
    const size_t marker_size = sizeof loading->header.marker;
    char window[SEARCH_WINDOW];
    for (ssize_t size; (size = pread(loading->fd, window, sizeof window, (off_t)offset)) >= (ssize_t)marker_size;) {
        for (const char *at = window; (at = memmem(at, (size_t)(window + size - at), BLOCK_MARKER, marker_size)); at++)
            if (block_read_header(loading->fd, offset + (uint64_t)(at - window), &loading->header))
                return offset + (uint64_t)(at - window);
        offset += (size_t)size - marker_size + 1;
    }
    return loading->index->bytes;
}

/* Returns where to look next. */
static uint64_t take_block(struct loading *loading, uint64_t offset)
{
    struct block_header header = loading->header, next;
    struct collection_end end;
    add_entry(loading->index, (struct index_entry){header.kind, header.count, header.first, offset});
    if (header.kind == BLOCK_FILE && !read_block(loading, offset))
        ARRAY_APPEND(&loading->index->files, ((struct file_entry){digest_of(slice_of(&loading->contents)), offset}));
    else if (header.kind == BLOCK_END)
        read_end(loading, offset, &end);

    /* If nothing follows it, bytes may have been cut out of this block, and the next then lies within its length. */
    uint64_t after = offset + sizeof header + header.stored_size;
    return block_read_header(loading->fd, after, &next) || !read_block(loading, offset) ? after
                                                                                        : offset + sizeof header;
}

static bool search(struct loading *loading)
{
    struct collection_index *index = loading->index;
    index->context_blocks.count = index->name_blocks.count = index->files.count = 0;
    bool found = false;
    for (uint64_t offset = 0; (offset = find_header(loading, offset)) < index->bytes; found = true)
        offset = take_block(loading, offset);
    return found;
}

static bool load(struct loading *loading, const char *label, struct error *error)
{
    struct collection_index *index = loading->index;
    struct stat status;
    if (fstat(loading->fd, &status) < 0 || !S_ISREG(status.st_mode))
        return fail(error, ERROR_INVALID, "%s is not a regular file, and a collection is read by seeking", label);
    index->bytes = (uint64_t)status.st_size;

    struct collection_header header = {0};
    bool has_header = pread(loading->fd, &header, sizeof header, 0) == sizeof header;
    has_header = has_header && collection_header_is_intact(&header);
    if (has_header && header.version != COLLECTION_VERSION)
        return fail(error, ERROR_INVALID, "%s is a collection of version %u, and this ringside reads version %d", label,
                    header.version, COLLECTION_VERSION);

    struct collection_end end;
    uint64_t end_offset = index->bytes - sizeof loading->header - sizeof end;
    bool has_end = read_end(loading, end_offset, &end), has_index = has_end && read_index(loading, &end, end_offset);
    if (!has_index && !search(loading) && !has_header)
        return fail(error, ERROR_INVALID, "%s is not a collection", label);
    index->damage = !has_end      ? "its end is gone, and so are any contexts after the last that is numbered"
                    : !has_index  ? "its index is damaged"
                    : !has_header ? "its header is damaged"
                                  : NULL;
    if (index->files.count > 1)
        qsort(index->files.items, index->files.count, sizeof *index->files.items, digest_compare);
    return true;
}

bool collection_index_load(struct collection_index *index, int fd, const char *label, struct error *error)
{
    *index = (struct collection_index){0};
    struct loading loading = {.index = index, .fd = fd};
    bool loaded = load(&loading, label, error);
    block_decoder_free(&loading.decoder);
    buffer_free(&loading.contents);
    return loaded;
}

void collection_index_free(struct collection_index *index)
{
    free(index->context_blocks.items);
    free(index->name_blocks.items);
    free(index->files.items);
}

const struct index_entry *block_list_find(const block_list *blocks, uint64_t number)
{
    size_t low = 0, high = blocks->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (blocks->items[middle].first + blocks->items[middle].count <= number)
            low = middle + 1;
        else
            high = middle;
    }
    return low < blocks->count ? &blocks->items[low] : NULL;
}

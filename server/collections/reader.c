#include "server/collections/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "server/base/limits.h"
#include "server/collections/digest_set.h"

bool collection_open(struct collection_reader *reader, const char *path, struct error *error)
{
    /* Not blocking, so that a pipe with no writer is refused at once. */
    *reader = (struct collection_reader){.path = path, .fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (reader->fd < 0)
        return fail(error, ERROR_NOT_FOUND, "cannot open %s: %s", path, strerror(errno));
    bool loaded = collection_index_load(&reader->index, reader->fd, path, error);
    reader->file_cache = allocate_zeroed((reader->index.files.count + 1) * sizeof *reader->file_cache);
    if (!loaded)
        collection_close(reader);
    return loaded;
}

static void empty_file_cache(struct collection_reader *reader)
{
    for (size_t i = 0; i < reader->index.files.count; i++)
        buffer_free(&reader->file_cache[i]);
    reader->cached_bytes = 0;
}

static void unload(struct loaded_block *block)
{
    buffer_free(&block->contents);
    free(block->items.items);
}

void collection_close(struct collection_reader *reader)
{
    empty_file_cache(reader);
    free(reader->file_cache);
    unload(&reader->contexts);
    unload(&reader->names);
    context_free(&reader->context);
    block_decoder_free(&reader->decoder);
    collection_index_free(&reader->index);
    close(reader->fd);
}

static const char *load(struct collection_reader *reader, struct loaded_block *block, const struct index_entry *entry)
{
    struct block_header header;
    const char *fault = block_read(&reader->decoder, reader->fd, entry->offset, &header, &block->contents);
    if (fault)
        return fault;
    if (header.kind != entry->kind || header.first != entry->first || header.count != entry->count)
        return "its block is not the one that the index names";

    struct byte_reader items = byte_reader_of(block->contents.bytes, block->contents.length);
    for (block->items.count = 0; block->items.count < entry->count && !items.failed;) {
        struct slice item = {0};
        if (entry->kind == BLOCK_CONTEXTS) {
            item.size = read_number(&items, 4);
            item.bytes = read_bytes(&items, item.size);
        } else {
            item.bytes = (const uint8_t *)read_string(&items, SIZE_MAX);
        }
        ARRAY_APPEND(&block->items, item);
    }
    return items.failed ? "its block holds less than its header says" : NULL;
}

/* NULL, and then `lost` is set. */
static const struct slice *find_item(struct collection_reader *reader, const block_list *blocks,
                                     struct loaded_block *block, uint64_t number, struct lost_run *lost)
{
    const struct index_entry *entry = block->entry;
    if (!entry || number - entry->first >= entry->count) {
        entry = block_list_find(blocks, number);
        if (!entry || entry->first > number) {
            *lost = (struct lost_run){number, entry ? entry->first - 1 : reader->index.contexts, "its block is gone"};
            return NULL;
        }
        block->entry = entry;
        block->fault = load(reader, block, entry);
    }
    *lost = (struct lost_run){number, entry->first + entry->count - 1, block->fault};
    return block->fault ? NULL : &block->items.items[number - entry->first];
}

const struct context *collection_read(struct collection_reader *reader, uint64_t number, struct lost_run *lost)
{
    if (reader->cached_bytes > LIMIT_COLLECTION_FILE_CACHE)
        empty_file_cache(reader);
    const struct slice *parts = find_item(reader, &reader->index.context_blocks, &reader->contexts, number, lost);
    if (!parts)
        return NULL;
    *lost = (struct lost_run){number, number, context_parse(&reader->context, *parts)};
    reader->context.number = number;
    return lost->cause ? NULL : &reader->context;
}

const struct context *collection_read_whole(struct collection_reader *reader, uint64_t number, struct lost_run *lost)
{
    const struct context *context = collection_read(reader, number, lost);
    for (size_t i = 0; context && i < context->files.count; i++) {
        const struct side_file *file = &context->files.items[i];
        struct slice contents;
        if (reader->cached_bytes > LIMIT_COLLECTION_FILE_CACHE + RINGSIDE_MAX_COMPILATION)
            lost->cause = "its side files are larger than any compilation's";
        else if (file->digest && !collection_read_file(reader, file->digest, &contents))
            lost->cause = "one of its side files is damaged or gone";
        if (lost->cause)
            return NULL;
    }
    return context;
}

bool collection_read_file(struct collection_reader *reader, const struct digest *digest, struct slice *contents)
{
    const struct file_entry *files = reader->index.files.items;
    const struct file_entry *entry =
        files ? bsearch(digest, files, reader->index.files.count, sizeof *files, digest_compare) : NULL;
    if (!entry)
        return false;
    struct buffer *cached = &reader->file_cache[entry - files];
    if (!cached->bytes) {
        struct block_header header;
        bool is_sound = !block_read(&reader->decoder, reader->fd, entry->offset, &header, cached);
        struct digest found = digest_of(slice_of(cached));
        if (!is_sound || digest_compare(&found, digest) != 0) {
            buffer_free(cached);
            return false;
        }
        reader->cached_bytes += cached->length;
    }
    *contents = slice_of(cached);
    return true;
}

const char *collection_name_of(struct collection_reader *reader, uint64_t number)
{
    struct lost_run lost;
    const struct slice *name = find_item(reader, &reader->index.name_blocks, &reader->names, number, &lost);
    return name ? (const char *)name->bytes : NULL;
}

/*
 * Reading a collection, which may be damaged or hostile, at any context. It holds the index and one block. For one
 * thread at a time; a forked child may go on using it.
 */
#ifndef SERVER_COLLECTIONS_READER_H
#define SERVER_COLLECTIONS_READER_H

#include "server/collections/index.h"

struct loaded_block {
    const struct index_entry *entry;
    const char *fault;
    struct buffer contents;
    ARRAY_OF(struct slice) items;
};

struct collection_reader {
    const char *path;
    int fd;
    struct collection_index index;
    struct block_decoder decoder;
    struct loaded_block contexts, names;
    struct context context;
    struct buffer *file_cache; /* as `index.files` */
    size_t cached_bytes;
};

/* Contexts that cannot be read. */
struct lost_run {
    uint64_t first;
    uint64_t last;
    const char *cause;
};

/* `path` is not copied. Nothing needs closing after a failure. */
bool collection_open(struct collection_reader *reader, const char *path, struct error *error);
void collection_close(struct collection_reader *reader);

/*
 * `number` is from 1 to `index.contexts`. The context lasts until the next call. NULL: it is lost, and `lost` says why,
 * and how many after it share that fate.
 */
const struct context *collection_read(struct collection_reader *reader, uint64_t number, struct lost_run *lost);

/* The same, and it is lost unless all its side files can be read too. */
const struct context *collection_read_whole(struct collection_reader *reader, uint64_t number, struct lost_run *lost);

/* A side file of the last context read. It lasts as long. False: it is lost. */
bool collection_read_file(struct collection_reader *reader, const struct digest *digest, struct slice *contents);

/* From the list that is stored apart from the contexts; NULL if that is lost too. It lasts until the next call. */
const char *collection_name_of(struct collection_reader *reader, uint64_t number);

#endif

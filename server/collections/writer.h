/* Writing a collection, front to back, so that what was flushed can be read after a crash. One thread at a time. */
#ifndef SERVER_COLLECTIONS_WRITER_H
#define SERVER_COLLECTIONS_WRITER_H

#include "server/collections/block.h"
#include "server/collections/digest_set.h"

struct collection_writer {
    int fd;
    int error; /* the errno of the first write that failed; later ones do nothing */
    uint64_t bytes;
    uint64_t contexts;
    uint64_t side_files;

    ZSTD_CCtx *compressor;
    struct digest_set stored_files;
    struct buffer encoded;
    struct buffer index;
    struct pending_block {
        struct buffer contents;
        uint32_t count;
    } pending_contexts, pending_names;
};

/* The descriptor stays the caller's. It may be a pipe. */
void collection_writer_open(struct collection_writer *writer, int fd);

/* A side file goes in before the first context that read it. One that is there already is not stored again. */
void collection_writer_add_file(struct collection_writer *writer, const struct digest *digest, struct slice contents);

/* The parts must parse. */
void collection_writer_add(struct collection_writer *writer, const char *name, struct slice parts);

/* Writes the contexts that wait for their block to fill. */
void collection_writer_flush(struct collection_writer *writer);

/* Writes the index, and frees all but the counts. Returns 0, or `error`. */
int collection_writer_close(struct collection_writer *writer, uint64_t dropped);

#endif

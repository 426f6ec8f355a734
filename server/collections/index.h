/* Where a collection's blocks lie: read from its index or, if that is gone, found by searching the file. Any thread. */
#ifndef SERVER_COLLECTIONS_INDEX_H
#define SERVER_COLLECTIONS_INDEX_H

#include "server/base/error.h"
#include "server/collections/block.h"

/* In the order of their numbers, which never overlap. */
typedef ARRAY_OF(struct index_entry) block_list;

struct file_entry {
    struct digest digest;
    uint64_t offset;
};

struct collection_index {
    uint64_t bytes;
    uint64_t contexts; /* the highest number that is known to have been written */
    uint64_t dropped;
    const char *damage; /* NULL, or what is wrong with the file as a whole */
    block_list context_blocks;
    block_list name_blocks;
    ARRAY_OF(struct file_entry) files; /* by digest */
};

/* Fails only if this is no collection that can be read. `label` is for the error. Free it either way. */
bool collection_index_load(struct collection_index *index, int fd, const char *label, struct error *error);
void collection_index_free(struct collection_index *index);

/* The block that holds that number or, if none does, the next; NULL past the last. */
const struct index_entry *block_list_find(const block_list *blocks, uint64_t number);

#endif

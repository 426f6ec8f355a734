/* A set of digests. All zeros is empty. For one thread at a time. */
#ifndef SERVER_COLLECTIONS_DIGEST_SET_H
#define SERVER_COLLECTIONS_DIGEST_SET_H

#include "server/collections/context.h"

struct digest_set {
    void *tree;
};

/* Returns whether it is new. */
bool digest_set_add(struct digest_set *set, const struct digest *digest);
void digest_set_free(struct digest_set *set);

/* For qsort and bsearch, also over structs that begin with a digest. */
int digest_compare(const void *a, const void *b);

#endif

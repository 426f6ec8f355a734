#include "server/collections/digest_set.h"

#include <search.h>

int digest_compare(const void *a, const void *b)
{
    return memcmp(a, b, DIGEST_BYTES);
}

static bool digest_set_has(const struct digest_set *set, const struct digest *digest)
{
    return tfind(digest, &set->tree, digest_compare) != NULL;
}

bool digest_set_add(struct digest_set *set, const struct digest *digest)
{
    if (digest_set_has(set, digest))
        return false;
    void *copy = memcpy(allocate(sizeof *digest), digest, sizeof *digest);
    while (!tsearch(copy, &set->tree, digest_compare))
        allocate_draw_on_reserve();
    return true; /* NOLINT(clang-analyzer-unix.Malloc): the tree holds the copy */
}

void digest_set_free(struct digest_set *set)
{
    tdestroy(set->tree, free);
    set->tree = NULL;
}

/* The methods of one or more runs. All zeros is an empty profile. Any thread. False or NULL means no memory. */
#ifndef PROTO_PGO_PROFILE_H
#define PROTO_PGO_PROFILE_H

#include "proto/pgo/method.h"

struct pgo_profile {
    struct pgo_method *methods;
    size_t count, capacity;
    uint64_t runs;
    struct pgo_kept *kept;
};

#define AUTO_PGO_PROFILE CLEANUP(pgo_profile_free) struct pgo_profile

void pgo_profile_free(struct pgo_profile *profile);

/* Memory that lasts as long as the profile, or the one that absorbs it: a home for names. */
void *pgo_profile_keep(struct pgo_profile *profile, size_t size);

/* Appends a method with the identity and schema of `like`, and no counts. The pointer holds until the next. */
struct pgo_method *pgo_profile_append(struct pgo_profile *profile, const struct pgo_method *like);

/* Moves all of `other` into the profile. On failure neither changes. */
bool pgo_profile_absorb(struct pgo_profile *profile, struct pgo_profile *other);

/*
 * Drops what means nothing in another run, ids and handles; makes one of the methods that have the same name, hash and
 * schema; and sorts by name. On failure no count is lost or doubled, but some may be left apart.
 */
bool pgo_profile_merge(struct pgo_profile *profile);

/* In a merged profile: the index of the first method whose name is not before `name`. */
size_t pgo_profile_find(const struct pgo_profile *profile, const char *name);

#endif

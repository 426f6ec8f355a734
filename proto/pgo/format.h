/* A saved profile, as bytes. docs/pgo.md has the layout. Any thread. */
#ifndef PROTO_PGO_FORMAT_H
#define PROTO_PGO_FORMAT_H

#include "proto/pgo/profile.h"

#define PGO_FORMAT_VERSION 1
#define PGO_FILE_MAX_BYTES (512 * MIB)

/* Merges the profile, and gives bytes to free. Returns their size, -ENOMEM or -EFBIG. */
ssize_t pgo_encode(struct pgo_profile *profile, uint8_t **bytes);

/*
 * Fills an empty profile, whose names will point into `bytes`, which are untrusted. Returns 0, -ENOMEM, or -EBADMSG or
 * -ENOTSUP with the `reason`. Free the profile either way.
 */
int pgo_decode(struct pgo_profile *profile, const void *bytes, size_t size, const char **reason);

#endif

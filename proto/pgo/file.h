/* Saved profiles on disk. Both calls block, and return 0 or a negative errno. Any thread. */
#ifndef PROTO_PGO_FILE_H
#define PROTO_PGO_FILE_H

#include "proto/pgo/format.h"

/* Fills an empty profile; free it either way. `reason` is set where it says more than the errno. */
int pgo_file_read(struct pgo_profile *profile, const char *path, const char **reason);

/* Replaces the file whole, or not at all. -EINVAL: something other than a regular file is there. */
int pgo_file_write(const char *path, const void *bytes, size_t size);

#endif

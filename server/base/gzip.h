/* Compression for what leaves the server. Any thread. */
#ifndef SERVER_BASE_GZIP_H
#define SERVER_BASE_GZIP_H

#include "server/base/buffer.h"

/* Appends a whole gzip file. `size` is under 4 GiB. */
void gzip_append(struct buffer *out, const void *bytes, size_t size);

#endif

/* Writing what an image says of one offset, as wire.h lays it out. */
#ifndef SERVER_NATIVE_SYMBOLIZER_DESCRIBE_H
#define SERVER_NATIVE_SYMBOLIZER_DESCRIBE_H

#include "server/base/buffer.h"
#include "server/native/symbolizer/image.h"

void describe_offset(struct buffer *reply, struct image *image, uint64_t offset);

/* NULL is written as the empty string. */
void put_string(struct buffer *reply, const char *text);

#endif

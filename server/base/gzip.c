#include "server/base/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include "server/base/allocate.h"

#define WITH_GZIP_HEADER 16
#define DEFAULT_MEMORY_LEVEL 8

void gzip_append(struct buffer *out, const void *bytes, size_t size)
{
    z_stream stream = {.next_in = bytes, .avail_in = (uInt)size};
    while (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + WITH_GZIP_HEADER, DEFAULT_MEMORY_LEVEL,
                        Z_DEFAULT_STRATEGY) != Z_OK)
        allocate_draw_on_reserve();
    /* With so much room, one call does it all. */
    stream.avail_out = (uInt)deflateBound(&stream, size);
    stream.next_out = (Bytef *)buffer_reserve(out, stream.avail_out);
    deflate(&stream, Z_FINISH);
    out->length += stream.total_out;
    deflateEnd(&stream);
}

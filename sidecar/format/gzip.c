#include "sidecar/format/gzip.h"

#include <limits.h>

#define ZLIB_CONST
#include <zlib.h>

void gzip_add(struct buffer *out, const struct buffer *plain)
{
    z_stream stream = {.next_in = plain->data, .avail_in = (uInt)plain->size};
    if (plain->failed || plain->size > INT_MAX ||
        deflateInit2(&stream, 3, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY) != Z_OK) {
        out->failed = true;
        return;
    }
    stream.avail_out = (uInt)deflateBound(&stream, plain->size);
    if (buffer_reserve(out, stream.avail_out)) {
        stream.next_out = out->data + out->size;
        out->failed = deflate(&stream, Z_FINISH) != Z_STREAM_END;
        out->size += stream.total_out;
    }
    deflateEnd(&stream);
}

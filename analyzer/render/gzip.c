#include "analyzer/render/gzip.h"

#include "analyzer/base/memory.h"

#define ZLIB_CONST
#include <zlib.h>

enum { GZIP_WINDOW_BITS = MAX_WBITS + 16, DEFAULT_MEMORY_LEVEL = 8 };

GByteArray *gzip_compress(const void *bytes, size_t size) {
    z_stream stream = {.next_in = bytes, .avail_in = (uInt)size};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, DEFAULT_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        memory_exhausted();
    GByteArray *packed = g_byte_array_set_size(g_byte_array_new(), (guint)deflateBound(&stream, size));
    stream.next_out = packed->data;
    stream.avail_out = packed->len;
    deflate(&stream, Z_FINISH);
    g_byte_array_set_size(packed, (guint)stream.total_out);
    deflateEnd(&stream);
    return packed;
}

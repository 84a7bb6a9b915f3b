/* The file is a header, a perfect hash in two tables, each resource's attributes, their strings,
 * and then the resources. It is untrusted. */
#include "sidecar/target/jimage.h"

#include <zlib.h>

#define RESOURCE "/java.base/jdk/internal/vm/options"
#define IMAGE_MAGIC 0xcafedadau
#define HASH_PRIME 0x01000193u

enum {
    MAX_OPTIONS_BYTES = 1 << 20,
    COMPRESSION_HEADER_BYTES = 29,
};

enum attribute {
    END,
    MODULE,
    PARENT,
    BASE,
    EXTENSION,
    OFFSET,
    COMPRESSED,
    UNCOMPRESSED,
    ATTRIBUTES,
};

struct header {
    uint32_t magic, version, flags, resource_count, table_length, attributes_bytes, strings_bytes;
};

/* Where each part starts. */
struct layout {
    uint64_t redirects, offsets, attributes, strings, resources;
};

static bool read_at(int fd, uint64_t offset, void *out, size_t size)
{
    return pread(fd, out, size, (off_t)offset) == (ssize_t)size;
}

static uint32_t hash_resource(uint32_t seed)
{
    for (const char *at = RESOURCE; *at; at++)
        seed = seed * HASH_PRIME ^ (uint8_t)*at;
    return seed & INT32_MAX;
}

/* Each is a byte of kind and length, then a big-endian number. */
static bool read_attributes(int fd, uint64_t offset, uint64_t values[static ATTRIBUTES])
{
    uint8_t bytes[ATTRIBUTES * 9];
    if (!read_at(fd, offset, bytes, sizeof bytes))
        return false;
    for (size_t at = 0; at < sizeof bytes;) {
        unsigned kind = bytes[at] >> 3, length = (bytes[at] & 7u) + 1;
        if (kind == END || kind >= ATTRIBUTES)
            return kind == END;
        for (at++; length-- && at < sizeof bytes; at++)
            values[kind] = values[kind] << 8 | bytes[at];
    }
    return false;
}

/* The hash leads a name that is absent to some other resource. */
static bool is_resource(int fd, const struct layout *layout,
                        const uint64_t values[static ATTRIBUTES])
{
    auto_buffer name = {0};
    for (enum attribute part = MODULE; part <= EXTENSION; part++) {
        char text[sizeof RESOURCE] = "";
        if (pread(fd, text, sizeof text - 1, (off_t)(layout->strings + values[part])) > 0 && *text)
            buffer_printf(&name, "/%s", text);
    }
    return strcmp(buffer_text(&name), RESOURCE) == 0;
}

static bool read_resource(int fd, uint64_t offset, const uint64_t values[static ATTRIBUTES],
                          struct buffer *out)
{
    uLongf size = values[UNCOMPRESSED], packed_size = values[COMPRESSED];
    if (size > MAX_OPTIONS_BYTES || packed_size > MAX_OPTIONS_BYTES || !buffer_reserve(out, size))
        return false;
    auto_free uint8_t *packed = packed_size > COMPRESSION_HEADER_BYTES ? malloc(packed_size) : NULL;
    bool done = packed_size ? packed && read_at(fd, offset, packed, packed_size) &&
                                  uncompress(out->data + out->size, &size,
                                             packed + COMPRESSION_HEADER_BYTES,
                                             packed_size - COMPRESSION_HEADER_BYTES) == Z_OK
                            : read_at(fd, offset, out->data + out->size, size);
    out->size += done ? size : 0;
    return done;
}

bool jimage_read_options(int fd, struct buffer *out)
{
    struct header header;
    if (!read_at(fd, 0, &header, sizeof header) || header.magic != IMAGE_MAGIC ||
        header.version >> 16 != 1 || !header.table_length)
        return false;
    struct layout layout = {.redirects = sizeof header};
    layout.offsets = layout.redirects + UINT64_C(4) * header.table_length;
    layout.attributes = layout.offsets + UINT64_C(4) * header.table_length;
    layout.strings = layout.attributes + header.attributes_bytes;
    layout.resources = layout.strings + header.strings_bytes;

    /* A redirect is nothing, a seed to hash again with, or the complement of an index. */
    int32_t redirect;
    uint64_t index = hash_resource(HASH_PRIME) % header.table_length;
    if (!read_at(fd, layout.redirects + 4 * index, &redirect, sizeof redirect))
        return false;
    if (!redirect)
        return true;
    index = redirect < 0 ? ~(uint32_t)redirect
                         : hash_resource((uint32_t)redirect) % header.table_length;

    uint32_t offset;
    uint64_t values[ATTRIBUTES] = {0};
    if (!read_at(fd, layout.offsets + 4 * index, &offset, sizeof offset) ||
        !read_attributes(fd, layout.attributes + offset, values))
        return false;
    return !is_resource(fd, &layout, values) ||
           read_resource(fd, layout.resources + values[OFFSET], values, out);
}

#include "sidecar/native/debug_file.h"

#include <zlib.h>

#define DEBUG_ROOT "/usr/lib/debug"
#define CHECKSUM_MAX_BYTES (64 << 20)

static bool has_checksum(const struct image *debug, uint32_t wanted)
{
    struct image_span whole = {.size = (uint64_t)debug->status.st_size};
    if (whole.size > CHECKSUM_MAX_BYTES)
        return false;
    uint8_t chunk[16384];
    uLong crc = 0;
    for (size_t at = 0, got; (got = image_read(debug, whole, at, chunk, sizeof chunk)); at += got)
        crc = crc32_z(crc, chunk, got);
    return crc == wanted;
}

static bool belongs_to(const struct image *debug, const struct image *image)
{
    if (!image->build_id_bytes)
        return has_checksum(debug, image->debug_link_crc);
    return memcmp(debug->build_id, image->build_id, sizeof image->build_id) == 0;
}

/* Adds the paths to try, each followed by a NUL. */
static void list_places(const struct image *image, const char *path, struct buffer *out)
{
    if (image->build_id_bytes) {
        buffer_printf(out, DEBUG_ROOT "/.build-id/%02x/", image->build_id[0]);
        for (size_t i = 1; i < image->build_id_bytes; i++)
            buffer_printf(out, "%02x", image->build_id[i]);
        buffer_printf(out, ".debug%c", 0);
    }
    const char *slash = strrchr(path, '/');
    if (slash && image->debug_link[0]) {
        int folder = (int)(slash - path);
        buffer_printf(out, "%.*s/%s%c", folder, path, image->debug_link, 0);
        buffer_printf(out, "%.*s/.debug/%s%c", folder, path, image->debug_link, 0);
        buffer_printf(out, DEBUG_ROOT "%.*s/%s%c", folder, path, image->debug_link, 0);
    }
}

struct image *debug_file_open(const struct image *image, const char *path,
                              native_open_fn *open_file, void *context)
{
    auto_buffer places = {0};
    list_places(image, path, &places);
    for (size_t at = 0; at < places.size && !places.failed;) {
        const char *place = (const char *)places.data + at;
        auto_image *debug = image_from_file(open_file(context, place));
        if (debug && debug->symtab.entries.size && belongs_to(debug, image))
            return take_ptr(&debug);
        at += strlen(place) + 1;
    }
    return NULL;
}

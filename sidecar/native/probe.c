#include "sidecar/native/probe.h"

#include "sidecar/native/library.h"

enum {
    CHUNK_BYTES = 48 << 10,
    TABLE_MAX_BYTES = 64 << 20
};

/* Where the name lies in the string table, or 0. */
static uint64_t find_name(const struct image *image, const char *name)
{
    char chunk[CHUNK_BYTES];
    size_t size = strlen(name) + 1, got = sizeof chunk;
    for (uint64_t at = 0; at < TABLE_MAX_BYTES && got == sizeof chunk; at += sizeof chunk - size) {
        got = image_read(image, image->symtab.names, at, chunk, sizeof chunk);
        const char *found = memmem(chunk, got, name, size);
        if (found)
            return at + (uint64_t)(found - chunk);
    }
    return 0;
}

uint64_t native_file_variable(const struct native_file *file, const char *name)
{
    const struct image *image = file->debug ? file->debug : file->image;
    uint64_t name_at = image ? find_name(image, name) : 0;
    Elf64_Sym chunk[CHUNK_BYTES / sizeof(Elf64_Sym)];
    size_t got = sizeof chunk;
    for (uint64_t at = 0; name_at && at < TABLE_MAX_BYTES && got == sizeof chunk; at += got) {
        got = image_read(image, image->symtab.entries, at, chunk, sizeof chunk);
        for (size_t i = 0; i < got / sizeof *chunk; i++)
            if (chunk[i].st_name == name_at && ELF64_ST_TYPE(chunk[i].st_info) == STT_OBJECT)
                return chunk[i].st_value;
    }
    return 0;
}

bool native_file_contradicts(const struct native_file *file, uint64_t address, uint32_t code)
{
    const struct image *image = file->image;
    for (size_t i = 0; image && !image->copied_bytes && i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        struct image_span span = {segment->p_offset, segment->p_vaddr, segment->p_filesz};
        uint32_t found;
        if (address - span.address < span.size &&
            image_read(image, span, address - span.address, &found, sizeof found) == sizeof found)
            return found != code;
    }
    return false;
}

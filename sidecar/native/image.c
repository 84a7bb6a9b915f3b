#include "sidecar/native/image.h"

#include <gelf.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "sidecar/base/file.h"
#include "sidecar/base/reader.h"
#include "sidecar/native/processor.h"

#define HEADERS_MAX 1024
#define SECTION_NAMES_MAX_BYTES 65536
#define DYNAMIC_ENTRIES_MAX 256
#define NOTES_MAX_BYTES 4096

DEFINE_CLEANUP(Elf *, elf_end)

/* An image being parsed. One that comes from memory starts as a sparse file, which fetch fills. */
struct parse {
    struct image *image;
    Elf *elf;
    int memory_fd; /* or -1 */
    uint64_t base, bias, limit_bytes;
};

size_t image_read(const struct image *image, struct image_span span, uint64_t at, void *out,
                  size_t size)
{
    if (at >= span.size || span.offset > INT64_MAX / 2 || at > INT64_MAX / 2)
        return 0;
    ssize_t got = TEMP_FAILURE_RETRY(
        pread(image->fd, out, MIN(size, span.size - at), (off_t)(span.offset + at)));
    return got < 0 ? 0 : (size_t)got;
}

/* Makes the span readable and returns it, or an empty one. */
static struct image_span fetch(struct parse *parse, struct image_span span)
{
    if (parse->memory_fd < 0)
        return span;
    if (span.size > parse->limit_bytes - parse->image->copied_bytes)
        return (struct image_span){0};
    parse->image->copied_bytes += span.size;
    uint8_t chunk[16384];
    for (uint64_t at = 0; at < span.size; at += sizeof chunk) {
        size_t size = MIN(sizeof chunk, span.size - at);
        if (pread(parse->memory_fd, chunk, size, (off_t)(parse->bias + span.address + at)) !=
                (ssize_t)size ||
            pwrite(parse->image->fd, chunk, size, (off_t)(span.offset + at)) != (ssize_t)size)
            return (struct image_span){0};
    }
    return span;
}

static const Elf64_Phdr *segment_at(const struct image *image, uint64_t address)
{
    for (size_t i = 0; i < image->segment_count; i++)
        if (address - image->segments[i].p_vaddr < image->segments[i].p_filesz)
            return &image->segments[i];
    return NULL;
}

/* Fetches up to `size` bytes from a file address, stopping at the end of its segment. */
static struct image_span fetch_address(struct parse *parse, uint64_t address, uint64_t size)
{
    const Elf64_Phdr *segment = segment_at(parse->image, address);
    if (!segment)
        return (struct image_span){0};
    uint64_t into = address - segment->p_vaddr;
    return fetch(parse, (struct image_span){segment->p_offset + into, address,
                                            MIN(size, segment->p_filesz - into)});
}

static void offer_mark(struct parse *parse, uint64_t address)
{
    struct image *image = parse->image;
    const Elf64_Phdr *segment = segment_at(image, address);
    if (!image->mark_address && segment && (segment->p_flags & (PF_R | PF_W)) == PF_R &&
        image_read(image, fetch_address(parse, address, 8), 0, &image->mark_value, 8) == 8)
        image->mark_address = address;
}

static void parse_notes(struct parse *parse, struct image_span span)
{
    span.size = MIN(span.size, NOTES_MAX_BYTES);
    span = fetch(parse, span);
    Elf_Data *notes = elf_getdata_rawchunk(parse->elf, (int64_t)span.offset, span.size, ELF_T_NHDR);
    GElf_Nhdr note;
    for (size_t at = 0, name, value;
         notes && (at = gelf_getnote(notes, at, &note, &name, &value));) {
        const char *bytes = notes->d_buf;
        if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != 4 ||
            memcmp(bytes + name, "GNU", 4) != 0 || note.n_descsz < 8)
            continue;
        parse->image->build_id_bytes = MIN(note.n_descsz, sizeof parse->image->build_id);
        memcpy(parse->image->build_id, bytes + value, parse->image->build_id_bytes);
        offer_mark(parse, span.address + value);
    }
}

static void parse_debug_link(struct image *image, struct image_span span)
{
    char bytes[sizeof image->debug_link];
    size_t size = image_read(image, span, 0, bytes, sizeof bytes);
    size_t length = strnlen(bytes, size), crc_at = length / 4 * 4 + 4;
    if (crc_at + 4 > size || memchr(bytes, '/', length))
        return;
    memcpy(image->debug_link, bytes, length + 1);
    memcpy(&image->debug_link_crc, bytes + crc_at, 4);
}

static struct image_span section_span(Elf *elf, size_t index)
{
    GElf_Shdr header;
    if (!gelf_getshdr(elf_getscn(elf, index), &header) || header.sh_type == SHT_NOBITS)
        return (struct image_span){0};
    return (struct image_span){header.sh_offset, header.sh_addr, header.sh_size};
}

static void parse_sections(struct parse *parse, size_t names_index)
{
    static const char *const plt_names[] = {".plt", ".plt.sec", ".plt.got"};
    struct image *image = parse->image;
    struct image_span names_span = section_span(parse->elf, names_index);
    size_t names_bytes = MIN(names_span.size, SECTION_NAMES_MAX_BYTES);
    auto_free char *names = calloc(1, names_bytes + 1);
    if (!names)
        return;
    image_read(image, names_span, 0, names, names_bytes);

    GElf_Shdr header;
    for (size_t i = 1; gelf_getshdr(elf_getscn(parse->elf, i), &header); i++) {
        const char *name = names + MIN(header.sh_name, names_bytes);
        struct image_span span = section_span(parse->elf, i);
        if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)
            *(header.sh_type == SHT_SYMTAB ? &image->symtab : &image->dynsym) =
                (struct image_symbols){span, section_span(parse->elf, header.sh_link)};
        else if (strcmp(name, ".note.gnu.build-id") == 0 && !image->build_id_bytes)
            parse_notes(parse, span);
        else if (strcmp(name, ".eh_frame") == 0)
            image->eh_frame = span;
        else if (strcmp(name, ".rela.plt") == 0)
            image->plt_relocations = span;
        else if (strcmp(name, ".rela.dyn") == 0)
            image->relocations = span;
        else if (strcmp(name, ".gnu_debuglink") == 0)
            parse_debug_link(image, span);
        for (size_t plt = 0; plt < COUNT_OF(plt_names); plt++)
            if (strcmp(name, plt_names[plt]) == 0)
                image->plts[plt] = (struct image_plt){span, header.sh_entsize};
    }
}

/* Finds the exported symbols without section headers. */
static void parse_dynamic(struct parse *parse, struct image_span span)
{
    Elf64_Dyn entries[DYNAMIC_ENTRIES_MAX];
    span.size = MIN(span.size, sizeof entries);
    size_t count =
        image_read(parse->image, fetch(parse, span), 0, entries, sizeof entries) / sizeof *entries;
    uint64_t symbols = 0, symbols_end = UINT64_MAX, names = 0, names_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t *value = &entries[i].d_un.d_val;
        if (*value >= parse->bias && segment_at(parse->image, *value - parse->bias))
            *value -= parse->bias; /* glibc relocates these in place; musl does not */
        if (entries[i].d_tag == DT_SYMTAB)
            symbols = *value;
        else if (entries[i].d_tag == DT_STRTAB)
            names = *value;
        else if (entries[i].d_tag == DT_STRSZ)
            names_bytes = *value;
    }
    /* The table has no stated size: it ends where the next one starts. */
    static const int64_t tables[] = {DT_STRTAB, DT_HASH,    DT_GNU_HASH, DT_VERSYM,
                                     DT_VERDEF, DT_VERNEED, DT_RELA,     DT_JMPREL};
    for (size_t i = 0; i < count; i++)
        for (size_t table = 0; table < COUNT_OF(tables); table++)
            if (entries[i].d_tag == tables[table] && entries[i].d_un.d_ptr > symbols)
                symbols_end = MIN(symbols_end, entries[i].d_un.d_ptr);
    if (symbols && names) {
        parse->image->dynsym.entries = fetch_address(parse, symbols, symbols_end - symbols);
        parse->image->dynsym.names = fetch_address(parse, names, names_bytes);
    }
}

/* Finds .eh_frame without section headers. Every linker writes its address as a 32-bit offset. */
static void parse_eh_frame_hdr(struct parse *parse, uint64_t address)
{
    uint8_t bytes[8];
    struct reader in = reader_over(
        bytes, image_read(parse->image, fetch_address(parse, address, 8), 0, bytes, sizeof bytes));
    uint16_t version_and_encoding = reader_be16(&in);
    reader_take(&in, 2);
    int32_t offset = (int32_t)reader_le32(&in);
    if (!in.failed && version_and_encoding == 0x011b)
        parse->image->eh_frame = fetch_address(parse, address + 4 + (uint64_t)offset, UINT64_MAX);
}

/* Checked before libelf sees the file, as it allocates for as many sections as a header claims. */
static bool header_is_usable(const Elf64_Ehdr *header)
{
    return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_ident[EI_DATA] == ELFDATA2LSB &&
           header->e_machine == PROCESSOR_MACHINE && header->e_phnum <= HEADERS_MAX &&
           header->e_shnum <= HEADERS_MAX && (header->e_shnum || !header->e_shoff);
}

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

static void parse_tables(struct parse *parse, const Elf64_Ehdr *header)
{
    struct image *image = parse->image;
    struct image_span dynamic = {0};
    uint64_t eh_frame_hdr = 0;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(parse->elf, i, &segment); i++) {
        struct image_span span = {segment.p_offset, segment.p_vaddr, segment.p_filesz};
        if (segment.p_type == PT_NOTE && !image->build_id_bytes)
            parse_notes(parse, span);
        else if (segment.p_type == PT_DYNAMIC)
            dynamic = span;
        else if (segment.p_type == PT_GNU_EH_FRAME)
            eh_frame_hdr = span.address;
    }
    parse_sections(parse, header->e_shstrndx);
    if (!image->dynsym.entries.size)
        parse_dynamic(parse, dynamic);
    if (eh_frame_hdr && !image->eh_frame.size)
        parse_eh_frame_hdr(parse, eh_frame_hdr);
    if (eh_frame_hdr) /* with no build id: the size of the index and the number of functions */
        offer_mark(parse, eh_frame_hdr + 4);
}

static struct image *parse_image(int fd, struct parse parse)
{
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    pthread_once(&started, start_libelf);

    auto_image *image = calloc(1, sizeof *image);
    if (!image) {
        closep(&fd);
        return NULL;
    }
    image->fd = fd;
    Elf64_Ehdr header;
    if (fstat(fd, &image->status) < 0 || !S_ISREG(image->status.st_mode) ||
        pread(fd, &header, sizeof header, 0) != sizeof header || !header_is_usable(&header))
        return NULL;

    auto_done(elf_endp) Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && image->segment_count < IMAGE_SEGMENTS_MAX)
            image->segments[image->segment_count++] = segment;
    if (!image->segment_count)
        return NULL;

    parse.image = image;
    parse.elf = elf;
    if (parse.memory_fd >= 0)
        parse.bias = parse.base - (image->segments[0].p_vaddr - image->segments[0].p_offset);
    parse_tables(&parse, &header);
    if (parse.memory_fd >= 0 && fstat(fd, &image->status) < 0) /* fetch has written to it */
        return NULL;
    return take_ptr(&image);
}

struct image *image_from_file(int fd)
{
    return fd < 0 ? NULL : parse_image(fd, (struct parse){.memory_fd = -1});
}

/* A file in memory that starts with these bytes, or -1. */
static int file_holding(const void *bytes, size_t size)
{
    auto_close int fd = memfd_create("flamecar-elf", MFD_CLOEXEC);
    return fd >= 0 && file_write_fd(fd, bytes, size) == 0 ? take_fd(&fd) : -1;
}

struct image *image_from_memory(int memory_fd, uint64_t base, uint64_t limit_bytes)
{
    union {
        Elf64_Ehdr header;
        uint8_t bytes[4096];
    } page;
    if (pread(memory_fd, &page, sizeof page, (off_t)base) != sizeof page)
        return NULL;
    /* Section headers are not loaded. */
    page.header.e_shoff = page.header.e_shnum = page.header.e_shstrndx = 0;
    int fd = file_holding(&page, sizeof page);
    struct parse parse = {.memory_fd = memory_fd, .base = base, .limit_bytes = limit_bytes};
    return fd < 0 ? NULL : parse_image(fd, parse);
}

struct image *image_from_vdso(void)
{
    const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;
    return image_from_file(
        file_holding(header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize));
}

void image_free(struct image *image)
{
    if (image)
        closep(&image->fd);
    free(image);
}

bool image_is_intact(const struct image *image)
{
    struct stat now;
    return fstat(image->fd, &now) == 0 && now.st_size == image->status.st_size &&
           memcmp(&now.st_mtim, &image->status.st_mtim, sizeof now.st_mtim) == 0;
}

bool image_code_address(const struct image *image, uint64_t offset, uint64_t *ret_address)
{
    uint64_t page_bytes = (uint64_t)getpagesize();
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if ((segment->p_flags & PF_X) && offset >= (segment->p_offset & -page_bytes) &&
            offset < segment->p_offset + segment->p_filesz) {
            *ret_address = segment->p_vaddr - segment->p_offset + offset;
            return true;
        }
    }
    return false;
}

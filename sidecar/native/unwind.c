#include "sidecar/native/unwind.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <sys/param.h>

#include "sidecar/native/processor.h"

/* libjvm has 1.5 MB of .eh_frame and 150,000 rows. */
#define SECTION_MAX_BYTES (8 << 20)
#define COMMON_ENTRIES_MAX 256
#define ROWS_MAX 1000000
#define FUNCTION_ALIGNMENT 16

struct common_entry {
    Dwarf_Off offset;
    struct cfa_common cfa;
    uint8_t address_encoding;
    bool augmented, signal;
};

struct function_entry {
    const struct common_entry *common;
    uint64_t start, size;
    struct reader code;
};

struct section {
    const struct image *image;
    Elf_Data data;
    struct common_entry *commons;
    size_t common_count, common_capacity;
};

struct rows {
    struct wire_unwind_row *items;
    size_t count, capacity;
    bool failed;
};

static void section_done(struct section *section)
{
    free(section->data.d_buf);
    free(section->commons);
}

static uint64_t read_encoded(struct reader *in, uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)reader_le32(in);
    case DW_EH_PE_udata4:
        return reader_le32(in);
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return reader_le64(in);
    default:
        reader_fail(in);
        return 0;
    }
}

static bool parse_augmentation(const Dwarf_CIE *cie, struct common_entry *common)
{
    struct reader in = reader_over(cie->augmentation_data, cie->augmentation_data_size);
    common->augmented = cie->augmentation[0] == 'z';
    if (!common->augmented)
        return !cie->augmentation[0];
    for (const char *letter = cie->augmentation + 1; *letter; letter++) {
        if (*letter == 'R')
            common->address_encoding = reader_u8(&in);
        else if (*letter == 'P')
            read_encoded(&in, reader_u8(&in));
        else if (*letter == 'L')
            reader_u8(&in);
        else if (*letter == 'S')
            common->signal = true;
        else
            return false;
    }
    uint8_t relative_to = common->address_encoding & 0xf0;
    return !in.failed && (relative_to == DW_EH_PE_absptr || relative_to == DW_EH_PE_pcrel);
}

static struct reader reader_between(const uint8_t *start, const uint8_t *end)
{
    return reader_over(start, start < end ? (size_t)(end - start) : 0);
}

static void add_common(struct section *section, Dwarf_Off offset, const Dwarf_CIE *cie)
{
    struct common_entry common = {
        .offset = offset,
        .cfa = {cie->code_alignment_factor, cie->return_address_register,
                cie->data_alignment_factor},
    };
    if (cie->initial_instructions > cie->initial_instructions_end ||
        section->common_count == COMMON_ENTRIES_MAX || !parse_augmentation(cie, &common))
        return;
    struct cfa_machine machine;
    cfa_start(&machine, &common.cfa,
              reader_between(cie->initial_instructions, cie->initial_instructions_end));
    cfa_run(&machine);
    common.cfa.initial = machine.rules;
    if (array_reserve(section->commons, section->common_capacity, section->common_count + 1))
        section->commons[section->common_count++] = common;
}

static bool parse_function(const struct section *section, const Dwarf_FDE *fde,
                           struct function_entry *function)
{
    size_t i = 0;
    while (i < section->common_count && section->commons[i].offset != fde->CIE_pointer)
        i++;
    if (i == section->common_count)
        return false;
    const struct common_entry *common = function->common = &section->commons[i];
    struct reader in = reader_between(fde->start, fde->end);
    function->start = read_encoded(&in, common->address_encoding);
    if (common->address_encoding & DW_EH_PE_pcrel)
        function->start += section->image->eh_frame.address +
                           (uint64_t)(fde->start - (const uint8_t *)section->data.d_buf);
    function->size = read_encoded(&in, common->address_encoding);
    if (common->augmented)
        reader_take(&in, reader_uleb(&in));
    function->code = in;
    return !in.failed && function->size;
}

/* Returns as dwarf_next_cfi does, and moves *offset on if the entry's length can be trusted. */
static int next_entry(struct section *section, Dwarf_Off *offset, Dwarf_CFI_Entry *entry)
{
    return dwarf_next_cfi(section->image->ident, &section->data, true, *offset, offset, entry);
}

/* Reads the section and lists its functions, each with the offset of its entry. */
static bool section_load(struct section *section, struct ranges *functions)
{
    struct image_span span = section->image->eh_frame;
    size_t size = MIN(span.size, SECTION_MAX_BYTES);
    /* libdw reads a damaged common entry's fields a little past its end. */
    section->data.d_buf = calloc(1, size + 64);
    if (!section->data.d_buf)
        return false;
    section->data.d_size = image_read(section->image, span, 0, section->data.d_buf, size);

    for (Dwarf_Off offset = 0, next = 0; offset < section->data.d_size; offset = next) {
        Dwarf_CFI_Entry entry;
        struct function_entry function;
        int status = next_entry(section, &next, &entry);
        if (status > 0 || next <= offset)
            break;
        if (status < 0)
            continue;
        if (dwarf_cfi_cie_p(&entry))
            add_common(section, offset, &entry.cie);
        else if (parse_function(section, &entry.fde, &function) &&
                 !ranges_add(functions, function.start, function.size, (uint32_t)offset))
            break;
    }
    ranges_sort(functions);
    return true;
}

struct ranges unwind_functions(const struct image *image)
{
    auto_done(section_done) struct section section = {.image = image};
    struct ranges functions = {0};
    section_load(&section, &functions);
    return functions;
}

static bool same_rule(struct wire_unwind_row a, struct wire_unwind_row b)
{
    a.address = b.address;
    return memcmp(&a, &b, sizeof a) == 0;
}

static void add_row(struct rows *rows, uint32_t address, struct wire_unwind_row row)
{
    row.address = address;
    if (rows->count && rows->items[rows->count - 1].address == address)
        rows->count--;
    if (rows->count && same_rule(rows->items[rows->count - 1], row))
        return;
    if (array_reserve(rows->items, rows->capacity, rows->count + 1))
        rows->items[rows->count++] = row;
    else
        rows->failed = true;
}

/* Most functions end with the rule that the next starts with. Letting it run over the padding
 * between them saves two rows. */
static void bridge_padding(struct rows *rows, uint32_t start, struct wire_unwind_row first)
{
    if (rows->count >= 2 && start - rows->items[rows->count - 1].address < FUNCTION_ALIGNMENT &&
        rows->items[rows->count - 1].cfa == WIRE_CFA_NONE && start % FUNCTION_ALIGNMENT == 0 &&
        first.cfa == WIRE_CFA_SP && same_rule(rows->items[rows->count - 2], first))
        rows->count--;
}

static void add_function(struct rows *rows, const struct function_entry *function)
{
    uint32_t start = (uint32_t)function->start, end = start + (uint32_t)function->size, at = start;
    struct cfa_machine machine;
    cfa_start(&machine, &function->common->cfa, function->code);
    while (at < end && rows->count < ROWS_MAX) {
        uint64_t length = cfa_run(&machine);
        struct wire_unwind_row row = function->common->signal
                                         ? (struct wire_unwind_row){.cfa = WIRE_CFA_SIGNAL}
                                         : processor_row(&machine.rules);
        if (at == start)
            bridge_padding(rows, start, row);
        add_row(rows, at, row);
        at += (uint32_t)MIN(length, end - at);
    }
    add_row(rows, at, (struct wire_unwind_row){.cfa = WIRE_CFA_NONE});
}

bool unwind_compile(const struct image *image, struct wire_unwind_row **ret_rows, size_t *ret_count)
{
    auto_done(section_done) struct section section = {.image = image};
    auto_ranges functions = {0};
    if (!section_load(&section, &functions))
        return false;

    /* Real code takes five bytes or more a row. Pages that stay unused cost nothing. */
    struct rows rows = {0};
    rows.failed = functions.count &&
                  !array_reserve(rows.items, rows.capacity, MIN(section.data.d_size / 4, ROWS_MAX));
    uint64_t covered_to = 0;
    for (size_t i = 0; i < functions.count && rows.count < ROWS_MAX && !rows.failed; i++) {
        Dwarf_Off offset = functions.items[i].value;
        Dwarf_CFI_Entry entry;
        struct function_entry function;
        if (next_entry(&section, &offset, &entry) == 0 &&
            parse_function(&section, &entry.fde, &function) && function.start >= covered_to) {
            add_function(&rows, &function);
            covered_to = function.start + function.size;
        }
    }
    if (rows.failed) {
        free(rows.items);
        return false;
    }
    *ret_rows = rows.items;
    *ret_count = rows.count;
    return true;
}

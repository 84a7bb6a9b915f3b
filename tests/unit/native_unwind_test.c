#include "tests/unit/native.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "sidecar/native/processor.h"
#include "sidecar/native/unwind.h"

/* libdw's rule for a register, in words below the CFA: 0 if unchanged or undefined, -1 if other. */
static int libdw_slot(Dwarf_Frame *frame, int number)
{
    Dwarf_Op memory[3], *ops;
    size_t count;
    assert_int_equal(dwarf_frame_register(frame, number, memory, &ops, &count), 0);
    if (!count)
        return 0;
    if (count != 2 || ops[1].atom != DW_OP_plus_uconst)
        return -1;
    return (int)((int64_t)ops[1].number / -8);
}

static void check_row(Dwarf_Frame *frame, uint64_t address, struct wire_unwind_row row)
{
    bool signal;
    int return_slot = libdw_slot(frame, dwarf_frame_info(frame, NULL, NULL, &signal));
    int fp_slot = libdw_slot(frame, PROCESSOR_FP);
    Dwarf_Op *ops;
    size_t count;
    assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);

    bool right;
    if (signal)
        right = row.cfa == WIRE_CFA_SIGNAL;
    else if (return_slot == 0)
        right = row.cfa == WIRE_CFA_ROOT;
    else if (return_slot != 1)
        right = row.cfa == WIRE_CFA_NONE;
    else if (count == 9 && ops[4].atom == DW_OP_lit11)
        right = row.cfa == WIRE_CFA_PLT;
    else if (count == 2 && ops[0].atom == DW_OP_breg6 && ops[1].atom == DW_OP_deref)
        right = row.cfa == WIRE_CFA_FP_DEREF && row.cfa_words * 8L == (int64_t)ops[0].number;
    else if (count == 1 && ops[0].atom == DW_OP_bregx && fp_slot >= 0 && !(ops[0].number2 % 8) &&
             (ops[0].number == PROCESSOR_SP || ops[0].number == PROCESSOR_FP))
        right = row.cfa == (ops[0].number == PROCESSOR_SP ? WIRE_CFA_SP : WIRE_CFA_FP) &&
                row.cfa_words * 8L == (int64_t)ops[0].number2 && row.fp_slot == fp_slot;
    else
        right = row.cfa == WIRE_CFA_NONE;
    if (!right)
        fail_msg("at %#lx: cfa %d, %d words, fp slot %d", address, row.cfa, row.cfa_words,
                 row.fp_slot);
}

/* Checks both ends of every row, and returns a mask of the kinds of rule that it saw. */
static unsigned check_against_libdw(const char *path)
{
    auto_image *image = open_image(path);
    auto_free struct wire_unwind_row *rows = NULL;
    size_t count;
    assert_true(unwind_compile(image, &rows, &count));
    assert_true(count > 0 && rows[count - 1].cfa == WIRE_CFA_NONE);

    Elf *elf = elf_begin(image->fd, ELF_C_READ, NULL);
    Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
    unsigned kinds = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        assert_true(rows[i].address < rows[i + 1].address);
        kinds |= 1U << rows[i].cfa;
        uint64_t ends[] = {rows[i].address, rows[i + 1].address - 1};
        for (size_t end = 0; end < COUNT_OF(ends); end++) {
            auto_free Dwarf_Frame *frame = NULL;
            if (dwarf_cfi_addrframe(cfi, ends[end], &frame) == 0)
                check_row(frame, ends[end], rows[i]);
            else
                assert_int_equal(rows[i].cfa, WIRE_CFA_NONE);
        }
    }
    dwarf_cfi_end(cfi);
    elf_end(elf);
    return kinds;
}

static void libc_rules_match_libdw(void **state)
{
    (void)state;
    unsigned wanted = 1 << WIRE_CFA_SP | 1 << WIRE_CFA_FP | 1 << WIRE_CFA_PLT |
                      1 << WIRE_CFA_SIGNAL | 1 << WIRE_CFA_ROOT;
    assert_int_equal(check_against_libdw(libc_path()) & wanted, wanted);
}

static void libjvm_rules_match_libdw(void **state)
{
    (void)state;
    assert_true(check_against_libdw(LIBJVM) & 1 << WIRE_CFA_FP);
}

static void realigned_frames_match_libdw(void **state)
{
    (void)state;
    assert_true(check_against_libdw(SAMPLE("full")) & 1 << WIRE_CFA_FP_DEREF);
    assert_true(check_against_libdw(SAMPLE("ibt")) & 1 << WIRE_CFA_SP);
}

static struct cfa_rules rules_after(const uint8_t *code, size_t size)
{
    const struct cfa_common common = {
        1, 16, -8, {CFA_REGISTER, PROCESSOR_SP, 8, .return_address = {CFA_AT_OFFSET, -8}}};
    struct cfa_machine machine;
    cfa_start(&machine, &common, reader_over(code, size));
    while (cfa_run(&machine) != UINT64_MAX)
        continue;
    return machine.rules;
}

#define KIND_AFTER(...)                                                                            \
    ({                                                                                             \
        const uint8_t code[] = {__VA_ARGS__};                                                      \
        struct cfa_rules rules = rules_after(code, sizeof code);                                   \
        (unsigned)processor_row(&rules).cfa;                                                       \
    })

static void a_rule_that_does_not_fit_is_no_rule(void **state)
{
    (void)state;
    assert_int_equal(KIND_AFTER(DW_CFA_def_cfa_offset, 0xf8, 0xff, 0xff, 0x03), WIRE_CFA_SP);
    assert_int_equal(KIND_AFTER(DW_CFA_def_cfa_offset, 0x80, 0x80, 0x80, 0x04), WIRE_CFA_NONE);
    assert_int_equal(KIND_AFTER(DW_CFA_offset + PROCESSOR_FP, 0xff, 0x01), WIRE_CFA_SP);
    assert_int_equal(KIND_AFTER(DW_CFA_offset + PROCESSOR_FP, 0x80, 0x02), WIRE_CFA_NONE);
    assert_int_equal(KIND_AFTER(DW_CFA_register, PROCESSOR_FP, 9), WIRE_CFA_NONE);
    assert_int_equal(KIND_AFTER(DW_CFA_restore_state), WIRE_CFA_NONE);
    assert_int_equal(KIND_AFTER(DW_CFA_def_cfa, PROCESSOR_SP), WIRE_CFA_NONE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(libc_rules_match_libdw),
        cmocka_unit_test(libjvm_rules_match_libdw),
        cmocka_unit_test(realigned_frames_match_libdw),
        cmocka_unit_test(a_rule_that_does_not_fit_is_no_rule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

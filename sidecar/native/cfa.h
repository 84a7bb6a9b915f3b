/* An interpreter for DWARF call frame instructions, which are untrusted. It follows only what a
 * stack walk needs: the canonical frame address (CFA), the frame pointer and the return address. */
#pragma once

#include "sidecar/base/reader.h"

#define CFA_REMEMBERED_MAX 8

/* Where the caller's value of a register is. */
struct cfa_saved {
    enum {
        CFA_UNCHANGED,
        CFA_UNDEFINED,
        CFA_AT_OFFSET, /* from the CFA */
        CFA_AT_FP,     /* in the word that the frame pointer points to */
        CFA_ELSEWHERE,
    } place;
    int64_t offset;
};

struct cfa_rules {
    enum {
        CFA_UNKNOWN,
        CFA_REGISTER, /* base + offset */
        CFA_DEREF,    /* the word at base + offset */
        CFA_PLT,
    } form;
    uint64_t base;
    int64_t offset;
    struct cfa_saved fp, return_address;
};

/* What functions share: a common information entry. */
struct cfa_common {
    uint64_t code_factor, return_register;
    int64_t data_factor;
    struct cfa_rules initial;
};

struct cfa_machine {
    const struct cfa_common *common;
    struct reader code;
    struct cfa_rules rules, remembered[CFA_REMEMBERED_MAX];
    unsigned depth;
};

/* A signed LEB128 number. */
int64_t cfa_read_signed(struct reader *in);

void cfa_start(struct cfa_machine *machine, const struct cfa_common *common, struct reader code);

/* Runs to the next advance and returns for how many bytes of code machine->rules hold: UINT64_MAX
 * after the last instruction. A bad instruction makes the CFA unknown from there on. */
uint64_t cfa_run(struct cfa_machine *machine);

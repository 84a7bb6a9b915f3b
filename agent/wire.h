/* What the agent and the sidecar share. */
#pragma once

#include <stdint.h>

/* How to find the canonical frame address (CFA): the caller's stack pointer. */
enum wire_cfa {
    WIRE_CFA_NONE,     /* no rule covers this address */
    WIRE_CFA_SP,       /* sp + offset */
    WIRE_CFA_FP,       /* fp + offset */
    WIRE_CFA_FP_DEREF, /* the word at fp + offset, in a frame that realigns the stack */
    WIRE_CFA_PLT,      /* an x86-64 PLT entry: sp + 8, or sp + 16 from its byte 11 on */
    WIRE_CFA_SIGNAL,   /* a signal trampoline: a ucontext_t lies at sp */
    WIRE_CFA_ROOT,     /* the thread's first frame: there is no return address */
};

/* A rule holds from its address to the next row's. The return address is the word below the CFA. */
struct wire_unwind_row {
    uint32_t address;       /* in the file */
    uint32_t cfa : 3;       /* enum wire_cfa */
    uint32_t fp_slot : 8;   /* the caller's fp is this many words below the CFA; 0: unchanged.
                               Under WIRE_CFA_FP_DEREF, any other value means the word at fp. */
    int32_t cfa_words : 21; /* the offset, in words */
};

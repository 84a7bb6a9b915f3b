/* x86-64: see arch.h. */
#pragma once

#include <elf.h>

#define WORD ((uintptr_t)8)

#define ARCH_GUARDED(instruction)                                                                  \
    "1: " instruction "\n2:\n"                                                                     \
    ".pushsection flamecar_fixups, \"a\"\n.balign 4\n.long 1b - .\n.long 2b - .\n.popsection"

#define DEFINE_PEEK(name, type, instruction)                                                       \
    static inline type name(uintptr_t address)                                                     \
    {                                                                                              \
        uint64_t value = 0;                                                                        \
        __asm__ volatile(ARCH_GUARDED(instruction) : "+&r"(value) : "r"(address));                 \
        return (type)value;                                                                        \
    }
DEFINE_PEEK(peek, uintptr_t, "movq (%1), %0")
DEFINE_PEEK(peek32, uint32_t, "movl (%1), %k0")
DEFINE_PEEK(peek16, uint16_t, "movzwl (%1), %k0")
DEFINE_PEEK(peek8, uint8_t, "movzbl (%1), %k0")

/* A guarded store: does nothing to read-only memory. */
static inline void poke(uintptr_t address, uintptr_t value)
{
    __asm__ volatile(ARCH_GUARDED("movq %1, (%0)") : : "r"(address), "r"(value) : "memory");
}

enum {
    ARCH_GOT_CALL = R_X86_64_JUMP_SLOT,
    ARCH_GOT_DATA = R_X86_64_GLOB_DAT,
};

static inline struct frame arch_interrupted_frame(const ucontext_t *context)
{
    const greg_t *r = context->uc_mcontext.gregs;
    return (struct frame){(uintptr_t)r[REG_RIP], (uintptr_t)r[REG_RSP], (uintptr_t)r[REG_RBP]};
}

static inline void arch_resume_at(ucontext_t *context, uintptr_t pc)
{
    context->uc_mcontext.gregs[REG_RIP] = (greg_t)pc;
}

/* The caller of a frame that ends at `sp`, with fp and the return address as its last words. */
static inline struct frame arch_caller_at(uintptr_t sp)
{
    return (struct frame){.pc = peek(sp - WORD), .sp = sp, .fp = peek(sp - 2 * WORD)};
}

static inline struct frame arch_caller_by_fp(uintptr_t fp)
{
    return arch_caller_at(fp + 2 * WORD);
}

/* HotSpot's interpreter frames. VMStructs exports neither the Method nor the bcp slot. */
static inline struct frame arch_interpreted_caller(uintptr_t fp)
{
    return (struct frame){.pc = peek(fp + WORD), .sp = peek(fp - WORD), .fp = peek(fp)};
}

static inline uintptr_t arch_interpreted_method(uintptr_t fp)
{
    return peek(fp - 3 * WORD);
}

static inline uintptr_t arch_interpreted_bcp(uintptr_t fp, unsigned jdk)
{
    return peek(fp - (jdk == 8 ? 7 : 8) * WORD);
}

/* The running interpreter keeps its bcp in a register, and saves it only round calls. */
static inline uintptr_t arch_live_bcp(const ucontext_t *context)
{
    return (uintptr_t)context->uc_mcontext.gregs[REG_R13];
}

/* The JavaCallWrapper of an entry frame. */
static inline uintptr_t arch_call_wrapper(uintptr_t fp)
{
    return peek(fp - 6 * WORD);
}

/* An anchor with no pc was left by a call, whose return address lies below its sp. */
static inline uintptr_t arch_anchor_pc(uintptr_t sp)
{
    return peek(sp - WORD);
}

/* A generational ZGC pointer: the address, shifted left past the highest of its remap bits. */
static inline uintptr_t arch_uncolour(uintptr_t pointer)
{
    unsigned remap = (unsigned)(pointer >> 12) & 0xf;
    return remap ? pointer >> (13 + __builtin_ctz(remap)) : 0;
}

/* The return address and saved fp between two frames. */
#define ARCH_FRAME_LINK_BYTES (2 * WORD)

/* What a resumed virtual thread's oldest frame on the stack returns to. It starts by moving to the
 * continuation's entry, with `mov rsp, [r15 + disp32]`. */
static inline bool arch_is_return_barrier(uintptr_t pc)
{
    return (peek32(pc) & 0xffffff) == 0xa78b49;
}

/* In the heap, an interpreted frame's pointers into its stack are counts of words. */
static inline uintptr_t arch_frozen_fp(uintptr_t sp)
{
    return sp - 2 * WORD + peek(sp - 2 * WORD) * WORD;
}

/* The chunk's last frame is the one whose locals reach its end. */
static inline struct frozen arch_frozen_caller(uintptr_t fp, uintptr_t end)
{
    if (fp + peek(fp - 7 * WORD) * WORD + WORD >= end)
        return (struct frozen){end, end};
    return (struct frozen){fp + 2 * WORD, fp + peek(fp - WORD) * WORD};
}

/* Everything that depends on the processor is declared here and lives in arch_NAME.h and
 * arch_NAME_sigsafe.c: guarded reads, registers, frame layouts and knowledge of instructions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

#include "agent/wire.h"

enum {
    MAX_FRAME_BYTES = 4 << 20
};

struct frame {
    uintptr_t pc, sp, fp;
};

/* A frame in the heap: where its return address lies above, and where its own words start. */
struct frozen {
    uintptr_t sp, unextended_sp;
};

/* A guarded instruction and the one after it, each relative to its own field. The guard skips a
 * faulting one, so a failed read yields zero. */
struct fixup {
    int32_t at, next;
};

#if defined(__x86_64__)
#include "agent/arch_x86_64.h"
#else
#error "flamecar's agent does not support this processor"
#endif

/* Where the caller of an unfinished or frameless frame may be, likeliest first. The walker tries
 * each in turn and keeps the first that leads on through real frames. */
enum {
    MAX_GUESSES = 10
};

struct guesses {
    unsigned count;
    struct frame frames[MAX_GUESSES];
};

struct blob;

/* Whether a call instruction ends at `pc`. */
bool arch_follows_call(uintptr_t pc);

/* Whether compiled code at `pc` is still building its frame or has taken it down. */
bool arch_outside_frame(const struct blob *blob, uintptr_t pc);

void arch_guess_compiled(const struct blob *blob, struct frame frame, bool after_call,
                         struct guesses *out);

/* `context` is NULL unless the stub itself was interrupted. */
void arch_guess_stub(const struct blob *blob, struct frame frame, const ucontext_t *context,
                     struct guesses *out);

/* For a thread interrupted in the interpreter; `entry` is the method-entry code that holds its
 * pc, if any. Returns false if fp points at a finished frame. Otherwise fills `out`, and sets
 * *ret_method to the method being entered, or 0 if one is being left. */
bool arch_guess_interpreted(const ucontext_t *context, uintptr_t entry, uintptr_t entry_end,
                            uintptr_t *ret_method, struct guesses *out);

/* For interrupted native code with no unwind rule: moves to its caller if the code seems not to
 * have touched the stack, as HotSpot's assembly routines do not. */
bool arch_unwind_leaf(struct frame *frame, const struct wire_module *module);

/* Moves a native frame to its caller. False if the rule does not say how. */
bool arch_unwind_native(struct wire_unwind_row rule, struct frame *frame);

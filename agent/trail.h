/* What a walk leaves behind it: the frames found so far, and the forks that it can go back to. */
#pragma once

#include "agent/walk.h"

/* What a step gives when the walk is not over. */
#define GO_ON WIRE_ENDS
#define BCP_AT_ENTRY UINTPTR_MAX

static inline void trail_emit(struct walk *w, enum wire_frame kind, uint32_t number)
{
    w->words[w->at.words++] = (uint32_t)kind << WIRE_FRAME_SHIFT | (number & WIRE_FRAME_NUMBER);
    w->at.depth++;
}

static inline void trail_emit_pair(struct walk *w, enum wire_frame kind, uint32_t number,
                                   uint32_t second)
{
    trail_emit(w, kind, number);
    w->words[w->at.words++] = second;
}

static inline void trail_emit_interpreted(struct walk *w, uintptr_t method, uintptr_t bcp,
                                          uintptr_t live_bcp)
{
    __builtin_prefetch((const void *)(method + vm.method.const_method));
    w->interpreted[w->at.interpreted++] =
        (struct interpreted_frame){method, bcp, live_bcp, w->at.words};
    trail_emit_pair(w, WIRE_FRAME_INTERPRETED, 0, 0);
    w->at.seen_java = true;
}

/* Stacks grow down, so every caller lies above its callee. */
static inline enum wire_end trail_move(struct walk *w, struct frame caller, enum arrival arrival)
{
    if (caller.sp - w->frame.sp > MAX_FRAME_BYTES || caller.sp % WORD)
        return WIRE_END_LOST_JAVA;
    w->frame = caller;
    w->arrival = arrival;
    return GO_ON;
}

static inline bool trail_is_guessing(const struct walk *w)
{
    return w->fork_count && w->forks[w->fork_count - 1].progress.depth == w->at.depth;
}

bool trail_emit_stub(struct walk *w, uint32_t id);

void trail_emit_compiled(struct walk *w, const struct blob *blob, struct debug_point point,
                         bool is_return);

/* Identifies the first `interpreted` interpreted frames, and defines the sites not yet defined. */
void trail_identify(struct walk *w, unsigned interpreted);

struct guesses *trail_open_fork(struct walk *w, enum arrival arrival);

/* Goes back to the nearest untried guess. With none left, the stack ends before the first
 * unconfirmed one. */
bool trail_next_guess(struct walk *w);

/* Checks the cache hits from number `first` on, and evicts those that are stale. */
bool trail_hits_hold(const struct walk *w, unsigned first);

/* Anchors: where HotSpot notes a thread's last Java frame when it calls out of Java. */
#pragma once

#include "agent/walk.h"

#define NO_ANCHOR ((uintptr_t)1)

/* The JavaThread that is being walked, or 0. */
static inline uintptr_t anchor_java_thread(const struct walk *w)
{
    uintptr_t thread = w->context ? walk_current_thread() : w->thread;
    return walk_is_java_thread(thread) ? thread : 0;
}

static inline uintptr_t thread_anchor(const struct walk *w)
{
    uintptr_t thread = anchor_java_thread(w);
    return thread ? thread + vm.thread.anchor : NO_ANCHOR;
}

/* The last Java frame, if the thread has left Java from somewhere above the current frame. */
static inline bool anchor_read(struct walk *w, struct frame *ret_frame)
{
    if (!w->at.anchor)
        w->at.anchor = thread_anchor(w);
    uintptr_t sp = w->at.anchor == NO_ANCHOR ? 0 : peek(w->at.anchor + vm.anchor.sp);
    if (sp < w->frame.sp)
        return false;
    uintptr_t pc = peek(w->at.anchor + vm.anchor.pc);
    *ret_frame =
        (struct frame){pc ? pc : arch_anchor_pc(sp), sp, peek(w->at.anchor + vm.anchor.fp)};
    return code_contains(ret_frame->pc);
}

static inline void anchor_jump(struct walk *w, struct frame anchored)
{
    w->frame = anchored;
    w->arrival = BY_ANCHOR;
    w->at.anchor = NO_ANCHOR;
}

#include "agent/frozen.h"

#include "agent/anchor.h"
#include "agent/heap.h"
#include "agent/step.h"

static bool step_frozen_compiled(struct walk *w, uintptr_t pc, uintptr_t sp)
{
    struct blob blob;
    w->frame = (struct frame){pc, sp};
    w->arrival = BY_JAVA_RETURN;
    return step_cached(w, 1) ||
           (code_find(pc, &blob) && blob.kind == BLOB_NMETHOD && step_compiled(w, &blob) == GO_ON);
}

static enum wire_end follow_chunk(struct walk *w, const struct chunk *chunk)
{
    for (struct frozen at = {chunk->sp, chunk->sp}; at.sp < chunk->end;) {
        if (w->at.depth >= WIRE_MAX_DEPTH)
            return WIRE_END_TOO_DEEP;
        uintptr_t pc = arch_caller_at(at.sp).pc;
        if (code_in_interpreter(pc)) {
            uintptr_t fp = arch_frozen_fp(at.sp);
            if (fp < at.sp || fp > chunk->end)
                return WIRE_END_VIRTUAL_THREAD;
            trail_emit_interpreted(w, arch_interpreted_method(fp), arch_interpreted_bcp(fp, vm.jdk),
                                   0);
            at = arch_frozen_caller(fp, chunk->end);
        } else if (step_frozen_compiled(w, pc, at.unextended_sp)) {
            at.sp = at.unextended_sp =
                w->frame.sp + ARCH_FRAME_LINK_BYTES < chunk->end ? w->frame.sp : chunk->end;
        } else {
            return WIRE_END_VIRTUAL_THREAD;
        }
    }
    return GO_ON;
}

/* While a thread yields, its frames are on the stack and, part way through, in the heap too. */
static bool is_freezing(const struct walk *w, uintptr_t thread)
{
    struct blob blob;
    const uintptr_t pcs[] = {peek(thread + vm.thread.anchor + vm.anchor.pc),
                             w->context ? arch_interrupted_frame(w->context).pc : 0};
    for (unsigned i = 0; i < 2; i++)
        if (code_find(pcs[i], &blob) && step_is_continuation(&blob, "doYield"))
            return true;
    return false;
}

enum wire_end frozen_follow(struct walk *w)
{
    uintptr_t thread = anchor_java_thread(w);
    uint64_t epoch = heap_epoch();
    struct progress before = w->at;
    struct chunk chunk;
    bool readable = thread && epoch && !is_freezing(w, thread) && heap_first_chunk(thread, &chunk);
    enum wire_end end = readable ? GO_ON : WIRE_END_VIRTUAL_THREAD;
    for (unsigned i = 0; end == GO_ON && chunk.object && i < WIRE_MAX_DEPTH; i++) {
        end = follow_chunk(w, &chunk);
        if (end == GO_ON && !heap_next_chunk(&chunk))
            end = WIRE_END_VIRTUAL_THREAD;
    }
    if (end != WIRE_END_VIRTUAL_THREAD && heap_epoch() == epoch && w->at.depth > before.depth)
        return end == GO_ON ? WIRE_END_ROOT : end;
    w->at = before;
    return WIRE_END_VIRTUAL_THREAD;
}

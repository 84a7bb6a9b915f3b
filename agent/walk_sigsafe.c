/* The walk has two passes. The first follows the frames, trusting the return-address cache and
 * only noting the rest. The second checks every cache hit and identifies every interpreted method
 * and new site, all at once, so that their cache misses overlap. */
#include "agent/walk.h"

#include "agent/heap.h"
#include "agent/module.h"
#include "agent/ring.h"

/* What a step gives when the walk is not over. */
#define GO_ON WIRE_ENDS
#define NO_ANCHOR ((uintptr_t)1)
#define BCP_AT_ENTRY UINTPTR_MAX

/* A guess is taken as right once this many frames have followed from it. */
enum {
    FRAMES_THAT_CONFIRM = 4
};

static void emit(struct walk *w, enum wire_frame kind, uint32_t number)
{
    w->words[w->at.words++] = (uint32_t)kind << WIRE_FRAME_SHIFT | (number & WIRE_FRAME_NUMBER);
    w->at.depth++;
}

static void emit_pair(struct walk *w, enum wire_frame kind, uint32_t number, uint32_t second)
{
    emit(w, kind, number);
    w->words[w->at.words++] = second;
}

static bool emit_stub(struct walk *w, uint32_t id)
{
    w->out_of_room |= id == METHOD_NO_ROOM;
    if (!id || w->out_of_room)
        return false;
    emit(w, WIRE_FRAME_CODE, id);
    return true;
}

static void emit_interpreted(struct walk *w, uintptr_t method, uintptr_t bcp, uintptr_t live_bcp)
{
    __builtin_prefetch((const void *)(method + vm.method.const_method));
    w->interpreted[w->at.interpreted++] =
        (struct interpreted_frame){method, bcp, live_bcp, w->at.words};
    emit_pair(w, WIRE_FRAME_INTERPRETED, 0, 0);
    w->at.seen_java = true;
}

/* Identifies the first `interpreted` interpreted frames, and defines the sites not yet defined. */
static void identify(struct walk *w, unsigned interpreted)
{
    struct new_site *first = w->new_sites + w->sites_defined, *end = w->new_sites + w->at.new_sites;
    unsigned count = 0;
    for (; count < interpreted; count++)
        w->sightings[count].method = w->interpreted[count].method;
    for (struct new_site *site = first; site < end; count += site++->depth)
        site_list_methods(site, w->sightings + count);
    methods_identify(w->sightings, count);
    count = interpreted;
    for (struct new_site *site = first; site < end; count += site++->depth)
        site_define(site, w->sightings + count, w->still);
    w->sites_defined = w->at.new_sites;
}

static void emit_compiled(struct walk *w, const struct blob *blob, struct debug_point point,
                          bool is_return)
{
    if (w->sites_defined > w->at.new_sites) /* a guess was taken back */
        w->sites_defined = w->at.new_sites;
    if (w->at.new_sites - w->sites_defined == WALK_SITE_BATCH)
        identify(w, 0);
    struct new_site site = {*blob, point, is_return, w->at.words};
    uint32_t id = site_recall(&site);
    if (!id)
        w->new_sites[w->at.new_sites++] = site;
    emit(w, WIRE_FRAME_CODE, id);
    w->at.seen_java = true;
}

/* Stacks grow down, so every caller lies above its callee. */
static enum wire_end move(struct walk *w, struct frame caller, enum arrival arrival)
{
    if (caller.sp - w->frame.sp > MAX_FRAME_BYTES || caller.sp % WORD)
        return WIRE_END_LOST_JAVA;
    w->frame = caller;
    w->arrival = arrival;
    return GO_ON;
}

/* ---- Guesses ---- */

static struct guesses *open_fork(struct walk *w, enum arrival arrival)
{
    /* When they run out, the oldest has long been confirmed. */
    if (w->fork_count == WALK_MAX_FORKS)
        w->fork_count = 0;
    struct fork *fork = &w->forks[w->fork_count++];
    fork->progress = w->at;
    fork->arrival = arrival;
    fork->next = fork->guesses.count = 0;
    return &fork->guesses;
}

/* Goes back to the nearest untried guess. With none left, the stack ends before the first
 * unconfirmed one. */
static bool next_guess(struct walk *w)
{
    for (; w->fork_count; w->fork_count--) {
        struct fork *fork = &w->forks[w->fork_count - 1];
        if (w->at.depth >= fork->progress.depth + FRAMES_THAT_CONFIRM || w->out_of_room)
            break;
        w->at = fork->progress;
        if (fork->next < fork->guesses.count) {
            w->frame = fork->guesses.frames[fork->next++];
            w->arrival = fork->arrival;
            return true;
        }
    }
    return false;
}

static bool is_guessing(const struct walk *w)
{
    return w->fork_count && w->forks[w->fork_count - 1].progress.depth == w->at.depth;
}

/* ---- Anchors ---- */

/* The JavaThread that is being walked, or 0. */
static uintptr_t java_thread(const struct walk *w)
{
    uintptr_t thread = w->context ? walk_current_thread() : w->thread;
    return walk_is_java_thread(thread) ? thread : 0;
}

static uintptr_t thread_anchor(const struct walk *w)
{
    uintptr_t thread = java_thread(w);
    return thread ? thread + vm.thread.anchor : NO_ANCHOR;
}

/* The last Java frame, if the thread has left Java from somewhere above the current frame. */
static bool read_anchor(struct walk *w, struct frame *ret_frame)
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

static void jump_to_anchor(struct walk *w, struct frame anchored)
{
    w->frame = anchored;
    w->arrival = BY_ANCHOR;
    w->at.anchor = NO_ANCHOR;
}

/* ---- One step for each kind of frame ---- */

/* Where the C library has no unwind data, as musl has none, its thread start cannot say that it
 * is the root; but it is the only code so near the base of the stack. */
static bool near_stack_base(uintptr_t sp)
{
    enum {
        THREAD_START_BYTES = 256
    };
    uintptr_t thread = walk_current_thread();
    return thread && peek(thread + vm.thread.stack_base) - sp < THREAD_START_BYTES;
}

static enum wire_end step_without_rule(struct walk *w)
{
    struct frame next = w->frame;
    if (w->arrival == BY_INTERRUPT && arch_unwind_leaf(&next, &w->module))
        return move(w, next, BY_NATIVE_RETURN);
    if (read_anchor(w, &next)) {
        if (next.sp - w->frame.sp > WORD)
            emit(w, WIRE_FRAME_GAP, 0);
        jump_to_anchor(w, next);
        return GO_ON;
    }
    if (near_stack_base(w->frame.sp))
        return WIRE_END_ROOT;

    /* The frame pointer is this function's or a caller's. In Java code it need be neither. */
    uintptr_t fp = w->frame.fp;
    if (fp - w->frame.sp > MAX_FRAME_BYTES || fp % WORD)
        return WIRE_END_LOST_NATIVE;
    next = arch_caller_by_fp(fp);
    if (!module_find(next.pc, &w->module) || !arch_follows_call(next.pc))
        return WIRE_END_LOST_NATIVE;
    emit(w, WIRE_FRAME_GAP, 0);
    return move(w, next, BY_NATIVE_RETURN);
}

static enum wire_end step_native(struct walk *w)
{
    if (w->arrival == BY_JAVA_RETURN)
        return WIRE_END_LOST_JAVA;
    /* A return address may be the first byte of the next function. */
    bool interrupted = w->arrival == BY_INTERRUPT || w->arrival == BY_POLL;
    uintptr_t pc = w->frame.pc - !interrupted;
    bool known = (pc >= w->module.start && pc < w->module.end) || module_find(pc, &w->module);
    if (w->arrival == BY_STUB_RETURN && !(known && arch_follows_call(w->frame.pc)))
        return WIRE_END_LOST_JAVA;
    if (!known) {
        emit_pair(w, WIRE_FRAME_ADDRESS, (uint32_t)(pc >> 32), (uint32_t)pc);
        w->words[w->at.words++] = peek32(pc);
        ring_wake(WIRE_WAKE_UNKNOWN_CODE);
        return step_without_rule(w);
    }

    emit_pair(w, WIRE_FRAME_NATIVE, w->module.file, (uint32_t)(pc - w->module.bias));
    if (interrupted)
        module_scout(&w->module, w->frame);
    struct wire_unwind_row rule = module_rule(&w->module, pc, !interrupted);
    if (rule.cfa == WIRE_CFA_ROOT)
        return WIRE_END_ROOT;
    if (!arch_unwind_native(rule, &w->frame))
        return step_without_rule(w);
    w->arrival = rule.cfa == WIRE_CFA_SIGNAL ? BY_POLL : BY_NATIVE_RETURN;

    struct frame anchored;
    if (code_contains(w->frame.pc) && w->arrival == BY_NATIVE_RETURN && read_anchor(w, &anchored))
        jump_to_anchor(w, anchored);
    return w->frame.pc ? GO_ON : WIRE_END_LOST_NATIVE;
}

/* A call into Java. Above it lie the native frames that made it, then perhaps more Java. */
static enum wire_end step_entry(struct walk *w)
{
    uintptr_t fp = w->frame.fp, wrapper = arch_call_wrapper(fp);
    if (fp - w->frame.sp > MAX_FRAME_BYTES || wrapper - fp > MAX_FRAME_BYTES)
        return WIRE_END_LOST_JAVA;
    w->at.anchor = wrapper + vm.anchor.in_wrapper;
    if (w->at.seen_java && !peek(w->at.anchor + vm.anchor.sp))
        return WIRE_END_ROOT;
    return move(w, arch_caller_by_fp(fp), BY_NATIVE_RETURN);
}

/* Deoptimisation pushes interpreter frames first and fills them in later. */
static bool is_deoptimizing(const struct walk *w)
{
    uintptr_t thread = java_thread(w);
    return thread && peek(thread + vm.thread.deoptimizing);
}

static bool guess_interpreted(struct walk *w)
{
    struct range entry = {0};
    for (unsigned i = 0; i < vm.method_entry_count; i++)
        if (range_has(vm.method_entries[i], w->frame.pc))
            entry = vm.method_entries[i];
    uintptr_t method;
    struct guesses *guesses = open_fork(w, BY_JAVA_RETURN);
    if (!arch_guess_interpreted(w->context, entry.begin, entry.end, &method, guesses)) {
        w->fork_count--;
        return false;
    }
    if (method)
        emit_interpreted(w, method, BCP_AT_ENTRY, 0);
    w->forks[w->fork_count - 1].progress = w->at;
    return true;
}

static enum wire_end step_interpreted(struct walk *w)
{
    bool interrupted = w->arrival == BY_INTERRUPT;
    if (interrupted && guess_interpreted(w))
        return WIRE_END_LOST_JAVA;
    if (!w->at.seen_java && w->at.depth && is_deoptimizing(w))
        return WIRE_END_DEOPTIMIZING;

    uintptr_t fp = w->frame.fp;
    if (fp - w->frame.sp > MAX_FRAME_BYTES || fp % WORD)
        return WIRE_END_LOST_JAVA;
    uintptr_t method = arch_interpreted_method(fp), bcp = arch_interpreted_bcp(fp, vm.jdk);
    if (is_guessing(w) && method_bci(peek(method + vm.method.const_method), bcp) < 0)
        return WIRE_END_LOST_JAVA;
    emit_interpreted(w, method, bcp, interrupted ? arch_live_bcp(w->context) : 0);
    w->frame.sp = fp;
    return move(w, arch_interpreted_caller(fp), BY_JAVA_RETURN);
}

/* Compiled code at a call that HotSpot itself can walk through. */
static enum wire_end step_at_call(struct walk *w, const struct blob *blob, struct debug_point point)
{
    if (!blob->frame_bytes)
        return WIRE_END_LOST_JAVA;
    emit_compiled(w, blob, point, true);
    return move(w, arch_caller_at(w->frame.sp + blob->frame_bytes), BY_JAVA_RETURN);
}

static bool is_continuation_wrapper(const struct blob *blob, const char *name)
{
    return vm.jdk >= 21 && blob->kind == BLOB_NMETHOD && code_is_wrapper(blob) &&
           method_is_named(peek(blob->start + vm.nmethod.method), "jdk/internal/vm/Continuation",
                           name);
}

static enum wire_end step_compiled(struct walk *w, const struct blob *blob)
{
    bool interrupted = w->arrival == BY_INTERRUPT || w->arrival == BY_POLL;
    bool trusted = w->arrival == BY_JAVA_RETURN || w->arrival == BY_ANCHOR;
    /* A virtual thread's stack starts where its carrier enters it. */
    if (w->arrival == BY_JAVA_RETURN && w->at.seen_java &&
        is_continuation_wrapper(blob, "enterSpecial"))
        return WIRE_END_ROOT;
    if (code_is_wrapper(blob) && trusted)
        return step_at_call(w, blob, (struct debug_point){.pc = w->frame.pc});

    uintptr_t pc = w->frame.pc;
    if (!interrupted && !code_is_wrapper(blob))
        pc = code_original_pc(blob, pc, w->frame.sp);
    struct debug_point point = code_debug_point(blob, pc);
    if (trusted)
        return point.pc == pc ? step_at_call(w, blob, point) : WIRE_END_LOST_JAVA;
    if (!interrupted && !arch_follows_call(pc))
        return WIRE_END_LOST_JAVA;

    /* Prologues and epilogues belong to the method itself, whatever is inlined next to them. */
    if (interrupted && arch_outside_frame(blob, pc))
        point = (struct debug_point){0};
    else if (!w->at.seen_java && (interrupted || point.pc != pc) && !code_is_wrapper(blob))
        w->at.imprecise = blob->identity <= vm.last_imprecise_id;
    emit_compiled(w, blob, point, false);
    struct frame frame = {pc, w->frame.sp, w->frame.fp};
    arch_guess_compiled(blob, frame, !interrupted, open_fork(w, BY_JAVA_RETURN));
    return WIRE_END_LOST_JAVA;
}

static enum wire_end step_stub(struct walk *w, const struct blob *blob)
{
    bool interrupted = w->arrival == BY_INTERRUPT;
    if (!interrupted && w->arrival != BY_ANCHOR && w->arrival != BY_POLL &&
        !arch_follows_call(w->frame.pc))
        return WIRE_END_LOST_JAVA;
    if (!emit_stub(w, site_of_stub(blob, w->frame.pc)))
        return WIRE_END_LOST_JAVA;
    if (!w->at.seen_java && is_deoptimizing(w))
        return WIRE_END_DEOPTIMIZING;
    arch_guess_stub(blob, w->frame, interrupted ? w->context : NULL,
                    open_fork(w, blob->kind == BLOB_SAFEPOINT ? BY_POLL : BY_STUB_RETURN));
    return WIRE_END_LOST_JAVA;
}

/* Each frame's size comes from the cache, so the walk would wait for one cache miss after another.
 * Instead, whatever looks like a return address in the rest of this page is fetched at once. */
static void scout(struct walk *w, uintptr_t sp)
{
    enum {
        PAGE_BYTES = 4096,
        BATCH = 64
    };
    const struct range code = vm.code;
    w->scouted = (sp | (PAGE_BYTES - 1)) + 1;
    while (sp < w->scouted) {
        uintptr_t found[BATCH + 1];
        unsigned count = 0;
        for (unsigned i = 0; i < BATCH && sp < w->scouted; i++, sp += WORD) {
            found[count] = peek(sp);
            count += range_has(code, found[count]);
        }
        while (count)
            __builtin_prefetch(cache_ways(site_cache(), found[--count] - code.begin));
    }
}

/* The fast path: a run of compiled frames whose return addresses are in the cache. */
static bool step_cached(struct walk *w, unsigned room)
{
    struct frame frame = w->frame;
    unsigned count = 0;
    uint32_t *words = w->words + w->at.words;
    struct cache_entry *hits = w->hits + w->at.hits;
    for (; count < room && code_contains(frame.pc) && !code_in_interpreter(frame.pc); count++) {
        /* The return address was just read from there, so the page is mapped. */
        if (frame.sp - WORD >= w->scouted)
            scout(w, frame.sp - WORD);
        struct cache_entry entry = site_find(frame.pc);
        union site_value site = {.word = entry.value};
        if (!site.frame_words || (w->careful && !site_holds(entry)))
            break;
        site_prefetch(entry);
        hits[count] = entry;
        words[count] = site.id;
        frame = arch_caller_at(frame.sp + site.frame_words * WORD);
    }
    if (!count)
        return false;
    w->at.depth += count;
    w->at.words += count;
    w->at.hits += count;
    w->at.seen_java = true;
    w->frame = frame;
    w->arrival = BY_JAVA_RETURN;
    return true;
}

/* ---- Virtual threads: after a resume, older frames stay in the heap until they are needed ---- */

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
            emit_interpreted(w, arch_interpreted_method(fp), arch_interpreted_bcp(fp, vm.jdk), 0);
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
        if (code_find(pcs[i], &blob) && is_continuation_wrapper(&blob, "doYield"))
            return true;
    return false;
}

static enum wire_end step_frozen(struct walk *w)
{
    uintptr_t thread = java_thread(w);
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

/* A step that opens a fork reports itself lost, which sends the walk to the first guess. */
static enum wire_end step(struct walk *w)
{
    uintptr_t pc = w->frame.pc;
    if (w->at.depth >= WIRE_MAX_DEPTH)
        return WIRE_END_TOO_DEEP;
    if (!code_contains(pc))
        return step_native(w);
    if (code_in_interpreter(pc))
        return step_interpreted(w);
    if (pc == vm.call_stub_return)
        return step_entry(w);
    if ((w->arrival == BY_JAVA_RETURN || w->arrival == BY_ANCHOR) &&
        step_cached(w, WIRE_MAX_DEPTH - w->at.depth))
        return GO_ON;
    struct blob blob;
    if (!code_find(pc, &blob))
        return WIRE_END_LOST_JAVA;
    if (blob.kind == BLOB_NMETHOD)
        return step_compiled(w, &blob);
    if (w->arrival == BY_JAVA_RETURN && vm.jdk >= 21 && arch_is_return_barrier(pc))
        return step_frozen(w);
    return step_stub(w, &blob);
}

/* ---- The two passes ---- */

static enum wire_end follow_frames(struct walk *w)
{
    enum {
        MAX_STEPS = 2 * WIRE_MAX_DEPTH
    };
    const struct frame top = w->context ? arch_interrupted_frame(w->context) : (struct frame){0};
    struct frame anchored;
    w->frame = top;
    w->arrival = BY_INTERRUPT;
    w->at = (struct progress){0};
    w->fork_count = 0;
    w->scouted = w->sites_defined = 0;
    w->module = (struct wire_module){0};
    if (!w->context) {
        /* With no anchor, it has no Java frames: one of the JVM's own threads, say. */
        if (!read_anchor(w, &anchored))
            return WIRE_END_ROOT;
        jump_to_anchor(w, anchored);
    }
    for (unsigned i = 0; i < MAX_STEPS; i++) {
        enum wire_end end = step(w);
        bool lost = end == WIRE_END_LOST_JAVA || end == WIRE_END_LOST_NATIVE;
        if (end == GO_ON || (lost && next_guess(w)))
            continue;
        /* Stubs on their way out of Java have often said already where they came from. */
        w->frame.sp = top.sp;
        if (!lost || w->at.seen_java || w->out_of_room || !read_anchor(w, &anchored))
            return end;
        jump_to_anchor(w, anchored);
    }
    return WIRE_END_LOST_JAVA;
}

static bool hits_hold(const struct walk *w)
{
    bool all = true;
    for (unsigned i = 0; i < w->at.hits; i++) {
        if (!site_holds(w->hits[i])) {
            site_evict(w->hits[i]);
            all = false;
        }
    }
    return all;
}

/* Puts an id in its place, or cuts the stack there. */
static void fill_in(struct walk *w, unsigned word, uint32_t id)
{
    w->out_of_room |= id == METHOD_NO_ROOM;
    w->words[word] |= id & WIRE_MAX_ID;
    if (!id && word < w->at.words)
        w->at.words = word;
}

/* False if some frame turns out not to be one. */
static bool fill_in_all(struct walk *w)
{
    unsigned words = w->at.words;
    identify(w, w->at.interpreted);
    for (unsigned i = 0; i < w->at.new_sites; i++)
        fill_in(w, w->new_sites[i].word, w->new_sites[i].id);
    for (unsigned i = 0; i < w->at.interpreted; i++) {
        const struct sighting *seen = &w->sightings[i];
        const struct interpreted_frame *frame = &w->interpreted[i];
        int32_t bci =
            frame->live_bcp > UINT16_MAX ? method_bci(seen->const_method, frame->live_bcp) : -1;
        if (bci < 0)
            bci = frame->bcp == BCP_AT_ENTRY ? 0 : method_bci(seen->const_method, frame->bcp);
        fill_in(w, frame->word, bci < 0 ? 0 : seen->id);
        w->words[frame->word + 1] = (uint32_t)bci;
    }
    return w->at.words == words;
}

static enum wire_end walk(struct walk *w)
{
    w->out_of_room = w->careful = false;
    enum wire_end end = follow_frames(w);
    if (!hits_hold(w)) {
        w->careful = true;
        end = follow_frames(w);
    }
    return fill_in_all(w) ? end : WIRE_END_LOST_JAVA;
}

enum wire_end walk_interrupted(struct walk *w, const ucontext_t *context)
{
    w->context = context;
    w->still = (struct still){0};
    return walk(w);
}

enum wire_end walk_blocked(struct walk *w, uintptr_t thread, struct still still)
{
    w->context = NULL;
    w->thread = thread;
    w->still = still;
    return walk(w);
}

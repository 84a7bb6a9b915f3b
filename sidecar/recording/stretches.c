#include "sidecar/recording/stretches.h"

#include <sys/param.h>

#include "sidecar/base/clock.h"
#include "sidecar/recording/waits.h"

/* Delivering a thread's wait takes a few microseconds, so with more threads it is done less often.
 */
#define MIN_DELIVERY_NS NS_PER_S
#define DELIVERY_NS_PER_THREAD (4 * NS_PER_MS)
#define MAX_FRAMES_KEPT (2u << 20)
/* Looks see active time in lumps, so CPU samples may run this many looks ahead of it. */
#define CREDIT_LOOKS 4

struct followed {
    uint32_t tid;
    enum wire_state state;
    bool stale;        /* its ids are void: the time is the next change's */
    uint64_t since_ns; /* delivered up to here */
    int64_t active_ns; /* not yet accounted for by samples */
    uint64_t wait_start_ns;
    struct wait wait;
    struct walked waiting, running; /* the last stack of each kind */
};

static void drop_stack(struct stretches *stretches, struct walked *kept)
{
    stretches->frames_kept -= kept->depth;
    free(take_ptr(&kept->frames));
    kept->depth = 0;
}

static void keep_stack(struct stretches *stretches, struct walked *kept,
                       const struct walked *walked)
{
    drop_stack(stretches, kept);
    size_t bytes = walked->depth * sizeof *walked->frames;
    *kept = (struct walked){walked->head};
    if (bytes && stretches->frames_kept < MAX_FRAMES_KEPT && (kept->frames = malloc(bytes))) {
        memcpy(kept->frames, walked->frames, bytes);
        stretches->frames_kept += kept->depth = walked->depth;
    } else if (bytes) {
        kept->head.end = WIRE_END_TOO_DEEP;
    }
}

static void clear(struct stretches *stretches, struct followed *thread)
{
    drop_stack(stretches, &thread->waiting);
    drop_stack(stretches, &thread->running);
    wait_done(&thread->wait);
    *thread = (struct followed){0};
}

void stretches_done(struct stretches *stretches)
{
    for (size_t i = 0; i < stretches->count; i++)
        clear(stretches, &stretches->threads[i]);
    free(take_ptr(&stretches->threads));
    stretches->count = stretches->capacity = 0;
}

void stretches_configure(struct stretches *stretches, uint64_t interval_ns, uint64_t now_ns)
{
    if (!interval_ns) {
        stretches_settle(stretches, now_ns);
        stretches_done(stretches);
    }
    stretches->interval_ns = interval_ns;
}

static struct followed *find(struct stretches *stretches, uint32_t slot)
{
    if (!stretches->interval_ns || slot >= WIRE_MAX_THREADS ||
        !array_reserve(stretches->threads, stretches->capacity, (size_t)slot + 1))
        return NULL;
    while (stretches->count <= slot)
        stretches->threads[stretches->count++] = (struct followed){0};
    return &stretches->threads[slot];
}

static void catch_up(struct stretches *stretches, struct followed *thread, uint64_t until_ns)
{
    if (until_ns <= thread->since_ns || thread->state == WIRE_GONE || thread->stale)
        return;
    uint64_t length_ns = until_ns - thread->since_ns;
    if (thread->state == WIRE_ACTIVE) {
        thread->active_ns += (int64_t)length_ns;
    } else {
        struct stretch stretch = {&thread->waiting, thread->wait.state,      thread->since_ns,
                                  length_ns,        thread->wait.lock_class, thread->wait_start_ns};
        stretches->deliver(stretches->context, &stretch);
        thread->waiting.head.handler_ns = 0;
    }
    thread->since_ns = until_ns;
}

static void deliver_active(struct stretches *stretches, const struct walked *walked,
                           enum thread_state state, uint64_t until_ns, uint64_t length_ns)
{
    struct stretch stretch = {walked, state, until_ns - MIN(length_ns, until_ns), length_ns};
    stretches->deliver(stretches->context, &stretch);
}

static void pay(struct stretches *stretches, struct followed *thread, uint64_t now_ns)
{
    if (thread->active_ns <= 0)
        return;
    struct walked unsampled = {{.slot = (uint16_t)(thread - stretches->threads)},
                               1,
                               &(struct walked_frame){WALKED_UNSAMPLED}};
    deliver_active(stretches, thread->running.depth ? &thread->running : &unsampled, STATE_RUNNABLE,
                   now_ns, (uint64_t)thread->active_ns);
    thread->active_ns = 0;
}

static void finish(struct stretches *stretches, struct followed *thread, uint64_t now_ns)
{
    catch_up(stretches, thread, now_ns);
    pay(stretches, thread, now_ns);
}

static bool is_same_stack(const struct walked *a, const struct walked *b)
{
    return a->depth == b->depth &&
           (!a->depth || memcmp(a->frames, b->frames, a->depth * sizeof *a->frames) == 0);
}

void stretches_add_change(struct stretches *stretches, const struct wire_change *change,
                          const struct walked *walked)
{
    struct followed *thread = find(stretches, walked->head.slot);
    const struct defined_thread *named =
        definitions_thread(stretches->definitions, walked->head.slot);
    if (!thread || change->state >= WIRE_STATES || !named || named->tid != change->tid)
        return;
    uint64_t time_ns = MAX(walked->head.time_ns, thread->since_ns);
    if (thread->state == WIRE_GONE)
        time_ns = MAX(time_ns, stretches->settled_ns);
    stretches->latest_ns = MAX(stretches->latest_ns, time_ns);
    catch_up(stretches, thread, time_ns);
    if (change->state == WIRE_GONE) {
        pay(stretches, thread, time_ns);
        clear(stretches, thread);
        return;
    }
    if (!thread->stale)
        thread->since_ns = time_ns;
    if (!change->same_wait || !is_same_stack(&thread->waiting, walked))
        thread->wait_start_ns = thread->since_ns;
    thread->tid = change->tid;
    thread->state = change->state;
    thread->stale = false;
    keep_stack(stretches, &thread->waiting, walked);
    wait_done(&thread->wait);
    thread->wait = wait_explain(stretches->definitions, change, walked);
}

void stretches_add_sample(struct stretches *stretches, const struct walked *walked)
{
    struct followed *thread = find(stretches, walked->head.slot);
    if (!thread)
        return;
    uint64_t now_ns = walked->head.time_ns;
    stretches->latest_ns = MAX(stretches->latest_ns, now_ns);
    deliver_active(stretches, walked, STATE_RUNNING, now_ns, walked->head.weight);
    keep_stack(stretches, &thread->running, walked);
    thread->running.head.handler_ns = 0;
    if (thread->state == WIRE_ACTIVE)
        catch_up(stretches, thread, now_ns);
    thread->active_ns = MAX(thread->active_ns - (int64_t)walked->head.weight,
                            -(int64_t)(CREDIT_LOOKS * stretches->interval_ns));
    /* It may have stopped being active since the last look, which the next will tell. */
    if (thread->active_ns > (int64_t)(2 * stretches->interval_ns))
        pay(stretches, thread, now_ns);
}

void stretches_before_definition(struct stretches *stretches, enum wire_record_type type,
                                 struct reader payload)
{
    if (type == WIRE_THREAD) {
        struct wire_thread head;
        reader_copy(&payload, &head, sizeof head);
        const struct defined_thread *old = definitions_thread(stretches->definitions, head.slot);
        if (old && head.slot < stretches->count) {
            finish(stretches, &stretches->threads[head.slot], stretches->latest_ns);
            if (old->tid != head.tid)
                clear(stretches, &stretches->threads[head.slot]);
        }
    }
    for (size_t i = 0; type == WIRE_EPOCH && i < stretches->count; i++) {
        struct followed *thread = &stretches->threads[i];
        finish(stretches, thread, stretches->latest_ns);
        drop_stack(stretches, &thread->running);
        thread->stale = thread->state != WIRE_GONE;
    }
}

void stretches_advance(struct stretches *stretches, uint64_t now_ns)
{
    stretches->latest_ns = now_ns;
    if (now_ns - stretches->delivered_ns <
        MAX(MIN_DELIVERY_NS, stretches->count * DELIVERY_NS_PER_THREAD))
        return;
    stretches->delivered_ns = now_ns;
    for (struct followed *t = stretches->threads; t < stretches->threads + stretches->count; t++) {
        catch_up(stretches, t, now_ns);
        if (t->running.depth && t->active_ns > (int64_t)(2 * stretches->interval_ns))
            pay(stretches, t, now_ns);
    }
}

void stretches_settle(struct stretches *stretches, uint64_t now_ns)
{
    stretches->delivered_ns = stretches->settled_ns = now_ns;
    for (size_t i = 0; i < stretches->count; i++)
        finish(stretches, &stretches->threads[i], now_ns);
}

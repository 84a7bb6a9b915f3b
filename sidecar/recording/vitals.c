#include "sidecar/recording/vitals.h"

#include "sidecar/recording/counter.h"
#include "sidecar/recording/run_queue.h"
#include "sidecar/target/counters.h"

struct vitals {
    struct target *target;
    bool started;
    int tasks_fd;
    struct run_queue run_queue;
    struct counters counters;
    uint64_t throttled_ns, gc_pause_ns, safepoint_ns;
};

struct vitals *vitals_new(struct target *target)
{
    struct vitals *vitals = calloc(1, sizeof *vitals);
    if (vitals)
        vitals->target = target;
    return vitals;
}

void vitals_free(struct vitals *vitals)
{
    if (vitals && vitals->started) {
        run_queue_done(&vitals->run_queue);
        counters_done(&vitals->counters);
        closep(&vitals->tasks_fd);
    }
    free(vitals);
}

/* Not until the first read: before the attach, the JVM may not have set up its counters. */
static void start(struct vitals *vitals)
{
    vitals->started = true;
    vitals->tasks_fd = target_open_proc(vitals->target, "task");
    counters_init(&vitals->counters, vitals->target);
    run_queue_init(&vitals->run_queue, target_pid(vitals->target), vitals->tasks_fd);
}

void vitals_read(struct vitals *vitals, uint64_t values[static SERIES_KINDS])
{
    if (vitals->started)
        values[SERIES_RUN_QUEUE_NS] = run_queue_read(&vitals->run_queue);
    else
        start(vitals);
    values[SERIES_THREADS] = tasks_count(vitals->tasks_fd);

    const struct target_usage *usage = target_usage(vitals->target);
    values[SERIES_THROTTLED_NS] = counter_advance(&vitals->throttled_ns, usage->throttled_ns);
    values[SERIES_MEMORY_BYTES] = usage->working_set_bytes;
    values[SERIES_MEMORY_LIMIT_BYTES] = usage->memory_limit_bytes;

    struct counters_values jvm;
    if (counters_read(&vitals->counters, &jvm)) {
        values[SERIES_GC_PAUSE_NS] = counter_advance(&vitals->gc_pause_ns, jvm.gc_pause_ns);
        values[SERIES_SAFEPOINT_NS] = counter_advance(&vitals->safepoint_ns, jvm.safepoint_ns);
        values[SERIES_HEAP_BYTES] = jvm.heap_used_bytes;
    }
}

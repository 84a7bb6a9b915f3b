/* What each thread of a JVM did over a short interval: the kernel's accounts, joined with the names
 * and frames of a thread dump. */
#pragma once

#include "sidecar/inspect/dump.h"

/* A thread, or a pool of them. */
struct top_row {
    char *name;
    pid_t tid; /* as the JVM sees it */
    uint64_t cpu_ns, queue_ns;
    uint64_t count, states[STATE_KINDS];
    struct dump_text java_state, frame; /* of a pool's busiest thread */
    bool deadlocked;
};

/* Starts zeroed, and ends with top_done. */
struct top {
    struct top_row *rows;
    size_t row_count;
    uint64_t duration_ns, process_cpu_ns, throttled_ns;
    struct top_row total; /* of all threads, shown or not */
    struct dump dump;
};

void top_done(struct top *top);
#define auto_top auto_done(top_done) struct top

/* Waits for `duration_ns`. Does not disturb the JVM, and names threads as the kernel does. */
must_use int top_measure(struct target *target, uint64_t duration_ns, struct top *top,
                         struct error *err);
/* Adds whole names, states and frames from a thread dump. */
must_use int top_describe(struct target *target, struct top *top, struct error *err);

struct top_options {
    const char *sort;
    uint64_t limit; /* 0 for all */
    bool pools;
    struct text_list only;
};

must_use int top_check(const struct top_options *options, struct error *err);
/* Filters, folds and sorts the rows, once. */
void top_arrange(struct top *top, const struct top_options *options);

/* The state that most of a row's threads are in. */
enum thread_state top_row_state(const struct top_row *row);

void top_write_text(const struct top *top, const struct top_options *options, struct buffer *out);
void top_write_json(const struct top *top, const struct top_options *options,
                    const struct summary *summary, struct buffer *out);

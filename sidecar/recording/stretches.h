/* Turns the agent's changes of state into stretches of each thread's wall-clock time.
 *
 * A wait lasts from its change to the next, at one stack. While a thread is active, its CPU samples
 * give its running time and its stacks; what is left of the active time was spent waiting for a
 * CPU, and goes to the same stacks. Set the first three fields, and zero the rest. */
#pragma once

#include "sidecar/profile/profile.h"
#include "sidecar/recording/definitions.h"
#include "sidecar/recording/walked.h"

struct stretch {
    const struct walked *walked;
    enum thread_state state;
    uint64_t from_ns, length_ns;
    const char *lock_class; /* NULL unless it is contention */
    uint64_t wait_start_ns; /* a long wait comes in several stretches */
};

struct stretches {
    const struct definitions *definitions;
    void (*deliver)(void *context, const struct stretch *stretch);
    void *context;

    uint64_t interval_ns;                         /* 0 while the agent is not watching */
    uint64_t latest_ns, delivered_ns, settled_ns; /* Unix times */
    struct followed *threads;                     /* by slot */
    size_t count, capacity, frames_kept;
};

void stretches_done(struct stretches *stretches);
void stretches_configure(struct stretches *stretches, uint64_t interval_ns, uint64_t now_ns);

void stretches_add_change(struct stretches *stretches, const struct wire_change *change,
                          const struct walked *walked);
void stretches_add_sample(struct stretches *stretches, const struct walked *walked);

/* Call before a record is added to the definitions, which may void the ids that we hold. */
void stretches_before_definition(struct stretches *stretches, enum wire_record_type type,
                                 struct reader payload);

/* Delivers the waits that go on, if that has not been done lately; or, all time that is owed. */
void stretches_advance(struct stretches *stretches, uint64_t now_ns);
void stretches_settle(struct stretches *stretches, uint64_t now_ns);

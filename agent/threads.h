/* Every thread's CPU timer. Threads of the JVM announce themselves as they start and end; any
 * others are found by looking. Not for signal handlers, which use only their own slot. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "agent/wire.h"

struct thread {
    uint32_t tid; /* 0: the slot is free */
    int timer;
    uint16_t next; /* in its hash chain, or among the free slots; 0 ends */
    uint16_t last_scan;
    uint64_t interval_ns; /* of its timer: what one expiry weighs */
    uintptr_t vm_thread;  /* HotSpot's Thread, where known */
    /* Kept by thread_name.h. */
    uint32_t name_hash; /* of the name last sent; 0 if none was */
    uint64_t named_ns;
    uintptr_t name_object;
};

extern struct thread threads[WIRE_MAX_THREADS];

/* Gives every thread a timer that raises `signal`, or changes their interval. Returns 0, or the
 * errno that left every thread without one. */
int threads_start(int signal, uint64_t interval_ns);
void threads_stop(void);

/* No slot in use has this number or a higher one. */
uint32_t threads_slot_count(void);

/* Call about once a second while started. */
void threads_maintain(void);

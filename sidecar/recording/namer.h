/* Turns walked samples into one profile's stacks and threads. Each physical frame is named once
 * and then remembered. Zero-initialise, then set the first three fields. */
#pragma once

#include "sidecar/profile/profile.h"
#include "sidecar/recording/definitions.h"
#include "sidecar/recording/walked.h"

/* A physical frame's run of the profile's frames, root first. */
struct named_frame {
    struct walked_frame frame;
    uint32_t first, count;
};

struct named_thread {
    uint32_t serial, id;
};

struct id_list {
    uint32_t *items;
    size_t count, capacity;
};

struct namer {
    struct profile *profile;
    const struct definitions *definitions;
    const struct libraries *libraries;

    uint32_t epoch;
    struct named_frame *named;
    size_t named_count, named_capacity;
    struct index index;
    struct id_list runs, stack;
    struct named_thread *threads; /* by slot */
    size_t thread_count, thread_capacity;
};

void namer_done(struct namer *namer);

/* `lock_class`, unless NULL, becomes the leaf. False if out of memory.
 * *ret_whole is false for a stack that does not reach its root. */
must_use bool namer_stack(struct namer *namer, const struct walked *walked, const char *lock_class,
                          uint32_t *ret_stack, bool *ret_whole);
uint32_t namer_thread(struct namer *namer, uint32_t slot);
